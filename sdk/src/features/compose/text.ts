/** The project's files that a compose file names. */

import { lstatSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { attempt } from "../../core/objects";
import { projectPath, projectRoot, readProjectText } from "../../core/source/frames";
import { SuiteError } from "../../core/source/problem";

/** From the project's root. Null for a path that leads out of it. */
export function inProject(folder: string, path: string): string | null {
  const found = projectPath(resolve(projectRoot, folder, path));
  return /^(~|[a-z]:[\\/])/i.test(path) || found.split("/")[0] === ".." ? null : found || ".";
}

export function kindOf(path: string): "file" | "folder" | null {
  return attempt(() => (statSync(resolve(projectRoot, path)).isDirectory() ? "folder" : "file")) ?? null;
}

export const STRAY_LINK = "a link that leads nowhere, or out of the project";

/** The suite sees only the project, so a link that works on the host may not work here. */
export function isStrayLink(path: string): boolean {
  return (
    kindOf(path) === null && Boolean(attempt(() => lstatSync(resolve(projectRoot, path)).isSymbolicLink()))
  );
}

export function readText(path: string): string {
  const text = readProjectText(path);
  if (text === undefined) throw new SuiteError(`${path} is not UTF-8 text`, "save it as UTF-8");
  return text;
}
