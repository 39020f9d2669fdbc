/** The files that only fakes need, which a harness can import again and keep all else that it holds. */

import { isFake } from "../../api/define/fakes";
import { attempt } from "../../core/objects";
import { imported } from "../../core/reads/imports";
import { forgetFunctions } from "../../core/rewrite/loaded";
import { isUserFile, linesByPath, loadedUserFiles, projectPath, sourceLines } from "../../core/source/frames";
import { importModule } from "../loading/load";

function exportsOf(file: string): Record<string, unknown> {
  return attempt(() => ({ ...require.cache[file]?.exports })) ?? {};
}

/** Others keep what they imported from the old version, so that must be easy to compare or replace. */
function exportsOnlyFakesAndConstants(file: string): boolean {
  const exported = Object.entries(exportsOf(file));
  const others = exported.filter(([, value]) => !isFake(value));
  const isConstant = ([name, value]: [string, unknown]): boolean =>
    value !== Object(value) &&
    sourceLines(file).some((line) => /^export const ([\w$]+)/.exec(line)?.[1] === name);
  return others.length < exported.length && others.every(isConstant);
}

export function withImports(files: readonly string[]): string[] {
  const found = new Set(files);
  for (const file of found) for (const next of imported.get(file) ?? []) found.add(next);
  return [...found];
}

/** Those that export fakes, and import no package and nothing that the rest of the suite imports. */
export function findFakeFiles(files = loadedUserFiles().filter(exportsOnlyFakesAndConstants)): string[] {
  const inside = withImports(files);
  const ofOthers = [...imported].flatMap(([file, targets]) => (inside.includes(file) ? [] : [...targets]));
  const isPrivate = (file: string): boolean =>
    isUserFile(file) && (files.includes(file) || !ofOthers.includes(file));
  const apart = files.filter((file) => withImports([file]).every(isPrivate));
  return apart.length === files.length ? files : findFakeFiles(apart);
}

/** Gives the new fake for each old one. Throws if today's files can't take the old ones' place. */
export async function reloadFakeFiles(): Promise<Map<unknown, unknown>> {
  const earlier = new Map(findFakeFiles().map((file) => [file, exportsOf(file)]));
  const outdated = withImports([...earlier.keys()]);
  for (const key of Object.keys(require.cache)) {
    if (outdated.includes(key.replace(/\?[^/]*$/, ""))) delete require.cache[key];
  }
  for (const file of outdated) {
    imported.delete(file);
    linesByPath.delete(file);
    forgetFunctions(file);
  }
  for (const file of earlier.keys()) await importModule(file);

  const [successors, stillApart] = [new Map<unknown, unknown>(), findFakeFiles()];
  for (const [file, old] of earlier) {
    if (!stillApart.includes(file)) throw new Error(`${projectPath(file)} is no longer only for fakes`);
    const now = exportsOf(file);
    for (const name of Object.keys({ ...old, ...now })) {
      if (isFake(old[name]) && isFake(now[name]) && !successors.has(old[name]))
        successors.set(old[name], now[name]);
      if (!Object.is(successors.get(old[name]) ?? old[name], now[name]))
        throw new Error(`the export \`${name}\` of ${projectPath(file)} changed`);
    }
  }
  return successors;
}
