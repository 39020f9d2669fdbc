/** The text of stack traces. It is loaded before reads are watched, so it must not import `node:fs`. */

import { resolve } from "node:path";

export const SDK_ROOT: string = `${resolve(import.meta.dir, "../..")}/`;
/** Its groups are the function's name, the path, the line and the column. */
export const FRAME: RegExp = /^\s+at (?:async )?(?:(.*?) \()?(?:file:\/\/)?(\/.*?):(\d+)(?::(\d+))?\)?$/;

/** The file of each frame that has one, the SDK's and packages' too. Innermost first. */
export function framePaths(stack: unknown): string[] {
  return typeof stack === "string" ? stack.split("\n").flatMap((text) => FRAME.exec(text)?.[2] ?? []) : [];
}
