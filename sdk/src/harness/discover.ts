/** `discover.ts <suite folder> <output file>`: loads a suite and writes one `Discovery`. */

import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { type DefinedProject, environments, loading } from "../api/define/environment";
import { secretFiles, warnings } from "../api/define/for-runner";
import { builtInSetups, setupDigest } from "../api/define/setups";
import type { DefinedTest } from "../api/define/test";
import { imported } from "../core/reads/imports";
import { saveRewritesIn } from "../core/rewrite/modules";
import { encodeLine } from "../core/runner";
import { loadedUserFiles, projectPath } from "../core/source/frames";
import { SuiteError } from "../core/source/problem";
import type { Discovery, Suite } from "../core/wire";
import { checkCassettes } from "../features/fakes/cassette";
import { importModule, loadProject, serveSdk } from "./loading/load";
import { loadProblem } from "./loading/problem";
import { refuseOverlookedTests, testModules } from "./loading/test-files";

const exit = process.exit.bind(process);

/** How long discovery waits for work that the suite's modules left running. */
const LATE_TEST_MS = 500;

/** Ends as soon as the event loop is empty, which for most suites is at once. */
function leftoverWork(): Promise<void> {
  // Such work may need a service, and none runs yet. Only a test that it defines matters here.
  for (const event of ["uncaughtException", "unhandledRejection", "beforeExit"]) {
    process.removeAllListeners(event).on(event, () => {});
  }
  return new Promise((resolve) => {
    process.on("beforeExit", () => resolve());
    setTimeout(resolve, LATE_TEST_MS).unref();
  });
}

function describeSuite(project: DefinedProject, importedBy: ReadonlyMap<DefinedTest, string>): Suite {
  const strays = environments.flatMap((other) => (other === project.environment ? [] : other.tests));
  const stray = strays.find((test) => !project.listed || project.listed.includes(test));
  const tests = project.tests;
  const culprit = stray ?? tests.find((test) => test.parent && strays.includes(test.parent))?.parent;
  if (culprit) {
    const message = `test "${culprit.name}" is defined on another environment than the project's`;
    throw new SuiteError(message, "a suite has one environment: import env from index.ts", culprit.location);
  }
  const { setup, services } = project.environment.definition;
  const indexes = new Map(tests.map((test, index) => [test, index]));
  return {
    environment: project.environment.wire,
    tests: tests.map((test) => ({
      name: test.name,
      group: [...test.group],
      parent: test.parent && (indexes.get(test.parent) ?? null),
      module: test.module ?? importedBy.get(test) ?? "",
      location: test.location,
      ...test.settings,
    })),
    setupCode: setupDigest(setup, services),
    builtInSetups: builtInSetups(services),
    imports: Object.fromEntries(
      loadedUserFiles()
        .sort()
        .map((file) => [projectPath(file), [...(imported.get(file) ?? [])].map(projectPath).sort()]),
    ),
    secretFiles: [...secretFiles],
    warnings,
  };
}

async function discover(folder: string, output: string): Promise<void> {
  let module = `${folder}/index.ts`;
  const finish = (discovery: Discovery): never => {
    writeFileSync(output, encodeLine(discovery));
    return exit(0);
  };
  const fail = (error: unknown): never => finish({ problem: loadProblem(error, module, folder) });
  process.on("uncaughtException", fail);
  process.on("unhandledRejection", fail);
  process.on("beforeExit", () => {
    const help =
      "look for a top-level await of something that never ends, or of a module that imports this one";
    fail(new SuiteError(`${module} never finished loading`, help, null));
  });
  process.exit = () =>
    fail(new SuiteError("the suite called process.exit while loading", "throw an error instead"));

  try {
    const project = await loadProject(folder);
    checkCassettes(project.environment.wire.fakes);
    const importedBy = new Map<DefinedTest, string>();
    const noteNewTests = (): void => {
      for (const test of project.environment.tests.slice(importedBy.size)) importedBy.set(test, module);
    };
    noteNewTests();
    for (module of project.listed ? [] : testModules(folder)) {
      await importModule(module);
      noteNewTests();
    }
    if (!project.listed) refuseOverlookedTests(folder);
    // A rejection that nobody handles is reported only after the current turn of the event loop.
    await new Promise(setImmediate);
    await leftoverWork();
    if (loading.lateTest) throw loading.lateTest;
    finish({ suite: describeSuite(project, importedBy) });
  } catch (error) {
    fail(error);
  }
}

const [folder, output] = process.argv.slice(2);
if (folder === undefined || output === undefined) {
  console.error("usage: discover.ts <suite folder> <output file>");
  exit(2);
} else {
  saveRewritesIn(resolve(output, "../rewrites"));
  serveSdk();
  void discover(folder, resolve(output));
}
