/** Imports a suite, with the SDK served under its public names. */

import { resolve } from "node:path";
import { DefinedEnvironment, DefinedProject, loading } from "../../api/define/environment";
import * as components from "../../components";
import { acceptingWrapped } from "../../core/provenance/functions";
import { watchImports } from "../../core/reads/imports";
import { unwatched } from "../../core/reads/journal";
import { rewriteModules } from "../../core/rewrite/modules";
import { locate, projectRoot, sourceLines } from "../../core/source/frames";
import { describeValue } from "../../core/source/input";
import { SuiteError } from "../../core/source/problem";
import { installHelpers } from "../../core/wrapping/runtime";
import * as coverage from "../../coverage";
import * as sdk from "../../index";

export const SDK_MODULES: ReadonlyMap<string, Record<string, unknown>> = new Map(
  ["forkspec", "@specific.dev/spectest"].flatMap((name): [string, Record<string, unknown>][] => [
    [name, { ...sdk }],
    [`${name}/components`, { ...components }],
    [`${name}/coverage`, { ...coverage }],
  ]),
);

export function serveSdk(): void {
  // The default of 10 frames often ends before the user's own.
  Error.stackTraceLimit = 100;
  installHelpers();
  for (const exported of [sdk, components, coverage].flatMap(Object.values)) {
    // Listing them would load Playwright.
    if (exported === sdk.devices) continue;
    for (const code of [exported, ...Object.values(exported)])
      if (typeof code === "function") acceptingWrapped(code);
  }
  Bun.plugin({
    name: "forkspec",
    setup(build) {
      for (const [name, exports] of SDK_MODULES) build.module(name, () => ({ exports, loader: "object" }));
      rewriteModules(build);
      watchImports(build);
    },
  });
}

let imports = 0;

export async function importModule(path: string): Promise<Record<string, unknown>> {
  imports++;
  loading.over = false;
  try {
    return await import(resolve(projectRoot, path));
  } finally {
    loading.over = --imports === 0;
  }
}

export async function loadProject(folder: string): Promise<DefinedProject> {
  const index = `${folder}/index.ts`;
  if (!unwatched.existsSync(resolve(projectRoot, index))) {
    throw new SuiteError(`${index} is missing`, "create it, with `export default env.project()`", null);
  }
  const exported = (await importModule(index)).default;
  if (exported instanceof DefinedProject) return exported;

  const lines = sourceLines(index);
  const written = lines.findIndex((line) => /^\s*export\s+default\b/.test(line));
  const place = locate(
    index,
    (written >= 0 ? written : lines.findLastIndex((line) => line.trim() !== "")) + 1,
    1,
  );
  const help = "end it with `export default env.project();`";
  if (exported === undefined) throw new SuiteError(`${index} has no default export`, help, place);
  const kind = exported instanceof DefinedEnvironment ? "the environment" : describeValue(exported);
  throw new SuiteError(`the default export of ${index} must be a project, but is ${kind}`, help, place);
}
