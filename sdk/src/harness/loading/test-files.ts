/** Finds the modules under `tests/`, and refuses those whose tests would be lost. */

import { existsSync, lstatSync, readlinkSync } from "node:fs";
import { dirname, extname, resolve } from "node:path";
import { environments } from "../../api/define/environment";
import { loadedUserFiles, locate, projectPath, projectRoot, sourceLines } from "../../core/source/frames";
import { SuiteError } from "../../core/source/problem";

const SCRIPT = /\.([cm]?[jt]s|[jt]sx)$/;

function scan(folder: string, pattern: string, onlyFiles: boolean): string[] {
  const cwd = resolve(projectRoot, folder, "tests");
  if (!existsSync(cwd)) return [];
  return [...new Bun.Glob(pattern).scanSync({ cwd, followSymlinks: true, onlyFiles })]
    .filter((path) => !path.endsWith(".d.ts") && !path.split("/").includes("node_modules"))
    .sort()
    .map((path) => `${folder}/tests/${path}`);
}

export function testModules(folder: string): string[] {
  for (const file of [`${folder}/tests`, ...scan(folder, "**/*", false)]) {
    const path = resolve(projectRoot, file);
    // A name with no extension may have been a folder of tests.
    if (extname(file) !== "" && !SCRIPT.test(file)) continue;
    if (existsSync(path) || !lstatSync(path, { throwIfNoEntry: false })) continue;
    throw new SuiteError(
      `${file} is a link to ${readlinkSync(path)}, which is missing or outside the project`,
      "the suite sees only the project's files: move its target into the project, or remove the link",
      null,
    );
  }
  return scan(folder, "**/*.ts", true);
}

/** Scripts of other kinds may be fixtures, so they are not imported. One with tests is a mistake. */
export function refuseOverlookedTests(folder: string): void {
  const loaded = new Set(loadedUserFiles().map(projectPath));
  for (const file of scan(folder, "**/*.{js,jsx,mjs,cjs,tsx,mts,cts}", true)) {
    // A compiler's output may lie beside its source.
    if (loaded.has(file) || loaded.has(file.replace(/\.js$/, ".ts"))) continue;
    const lines = sourceLines(file);
    let line = lines.findIndex((text) => /\benv\.test\(/.test(text));
    if (line < 0) line = lines.findIndex((text) => importsEnvironment(file, text));
    if (line < 0) continue;
    const message = `${file} defines tests that would never run`;
    throw new SuiteError(message, `give it a name that ends in ".ts"`, locate(file, line + 1, 1));
  }
}

/** Whether a line names a module that exports the environment, in a file that uses that export. */
function importsEnvironment(file: string, line: string): boolean {
  const specifier = /\b(?:from|import|require)\s*\(?\s*["'`](\.[^"'`]*)["'`]/.exec(line)?.[1];
  if (specifier === undefined) return false;
  try {
    const target = Bun.resolveSync(specifier, dirname(resolve(projectRoot, file)));
    const words = new Set(sourceLines(file).flatMap((text) => text.split(/[^\w$]+/)));
    return Object.entries(require.cache[target]?.exports ?? {}).some(
      ([name, value]) =>
        (words.has(name) || name === "default") &&
        environments.some((environment) => value === environment || value === environment.test),
    );
  } catch {
    // A fixture's imports need not resolve here.
    return false;
  }
}
