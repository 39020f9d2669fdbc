/** The project's files that a compose file names. */

import { lstatSync, readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { projectPath, projectRoot } from "../source/frames";
import { SuiteError } from "../source/problem";

/** From the project's root. Null for a path that leads out of it. */
export function inProject(folder: string, path: string): string | null {
  const found = projectPath(resolve(projectRoot, folder, path));
  return /^(~|[a-z]:[\\/])/i.test(path) || found.split("/")[0] === ".." ? null : found || ".";
}

export function kindOf(path: string): "file" | "folder" | null {
  try {
    return statSync(resolve(projectRoot, path)).isDirectory() ? "folder" : "file";
  } catch {
    return null;
  }
}

export const STRAY_LINK = "a link that leads nowhere, or out of the project";

/** The suite sees only the project, so a link that works on the host may not work here. */
export function isStrayLink(path: string): boolean {
  try {
    return kindOf(path) === null && lstatSync(resolve(projectRoot, path)).isSymbolicLink();
  } catch {
    return false;
  }
}

/** With no byte-order mark, and with Unix line ends. */
export function readText(path: string): string {
  const bytes = readFileSync(resolve(projectRoot, path));
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    text = "\0";
  }
  if (text.includes("\0")) throw new SuiteError(`${path} is not UTF-8 text`, "save it as UTF-8");
  return text.replace(/\r\n?/g, "\n");
}
