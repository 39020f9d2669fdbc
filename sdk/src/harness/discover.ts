/** `discover.ts <suite folder> <output file>`: loads a suite and writes one `Discovery`. */

import { existsSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { type DefinedProject, environments } from "../define/environment";
import type { DefinedTest } from "../define/test";
import { checkCassettes } from "../fakes";
import { loadedUserFiles, locate, projectPath, projectRoot, sourceLines } from "../source/frames";
import { SuiteError } from "../source/problem";
import type { Discovery, Suite } from "../wire";
import { encodeLine } from "./encode";
import { importModule, loadProject, serveSdk } from "./load";
import { loadProblem } from "./load-problem";

const exit = process.exit.bind(process);

function filesUnderTests(folder: string, pattern: string): string[] {
  const cwd = resolve(projectRoot, folder, "tests");
  if (!existsSync(cwd)) return [];
  return [...new Bun.Glob(pattern).scanSync({ cwd, followSymlinks: true })]
    .filter((path) => !path.endsWith(".d.ts") && !path.split("/").includes("node_modules"))
    .sort()
    .map((path) => `${folder}/tests/${path}`);
}

/** Scripts of other kinds may be fixtures, so they are not imported. One with tests is a mistake. */
function refuseOverlookedTests(folder: string): void {
  const loaded = new Set(loadedUserFiles().map(projectPath));
  for (const file of filesUnderTests(folder, "**/*.{js,jsx,mjs,cjs,tsx,mts,cts}")) {
    const line = loaded.has(file) ? -1 : sourceLines(file).findIndex((text) => /\benv\.test\(/.test(text));
    // A compiler's output may lie beside its source.
    if (line < 0 || loaded.has(file.replace(/\.js$/, ".ts"))) continue;
    const message = `${file} defines tests that would never run`;
    throw new SuiteError(message, `give it a name that ends in ".ts"`, locate(file, line + 1, 1));
  }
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
    for (module of project.listed ? [] : filesUnderTests(folder, "**/*.ts")) {
      await importModule(module);
      noteNewTests();
    }
    if (!project.listed) refuseOverlookedTests(folder);
    // A rejection that nobody handles is reported only after the current turn of the event loop.
    await new Promise(setImmediate);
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
  serveSdk();
  void discover(folder, resolve(output));
}
