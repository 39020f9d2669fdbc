/** Finds the user's own code in stack traces. */

import { isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";
import { relative, resolve } from "node:path";
import { attempt } from "../objects";
import { readingCode } from "../reads/journal";
import type { Location } from "../wire";
import { sourceColumn } from "./columns";
import { FRAME, SDK_ROOT } from "./stack";

/** Read once, so that a test which calls `process.chdir` moves nothing. */
export const projectRoot: string = process.cwd();

export interface StackFrame {
  /** Absent at a module's top level. */
  name: string | undefined;
  path: string;
  line: number;
  column: number;
}

export function isUserFile(path: string): boolean {
  return path.startsWith("/") && !path.startsWith(SDK_ROOT) && !path.includes("/node_modules/");
}

/** Innermost first. */
function userFrames(stack: unknown): StackFrame[] {
  if (typeof stack !== "string") return [];
  return stack.split("\n").flatMap((text) => {
    const [, name, path, line, column] = FRAME.exec(text) ?? [];
    if (path === undefined || !isUserFile(path)) return [];
    return [
      { name, path, line: Number(line), column: sourceColumn(path, Number(line), Number(column ?? 1)) },
    ];
  });
}

/** An error's message may quote another program's stack trace, which is none of ours. */
export function errorFrames(error: unknown): StackFrame[] {
  if (!(error instanceof Error) || typeof error.stack !== "string") return [];
  return userFrames(error.stack.replace(error.message, ""));
}

export function callerFrames(): StackFrame[] {
  return userFrames(new Error().stack);
}

export function callerLocation(): Location | null {
  return frameLocation(callerFrames()[0]);
}

export function frameLocation(frame: StackFrame | undefined): Location | null {
  return frame ? locate(frame.path, frame.line, frame.column) : null;
}

export function locate(path: string, line: number, column: number): Location {
  return {
    file: projectPath(path),
    line: Math.max(line, 1),
    column: Math.max(column, 1),
    text: sourceLines(path)[line - 1]?.slice(0, 500) ?? null,
  };
}

/** `text` is that of the file, with Unix line ends. */
export function locateOffset(path: string, text: string, offset: number): Location {
  const before = text.slice(0, offset).split("\n");
  return locate(path, before.length, (before.at(-1)?.length ?? 0) + 1);
}

export function projectPath(path: string): string {
  return relative(projectRoot, resolve(projectRoot, path));
}

export const linesByPath = new Map<string, string[]>();

/** No lines for a file that can't be read: a place is still useful without its text. */
export function sourceLines(path: string): string[] {
  const absolute = resolve(projectRoot, path);
  let lines = linesByPath.get(absolute);
  if (!lines) {
    const bytes = attempt(() => readingCode(() => readFileSync(absolute)));
    lines = bytes ? new TextDecoder().decode(bytes).split(/\r\n?|\n/) : [];
    linesByPath.set(absolute, lines);
  }
  return lines;
}

/** With no byte-order mark, and with Unix line ends. Undefined unless the file is UTF-8 text. */
export function readProjectText(path: string): string | undefined {
  const bytes = readFileSync(resolve(projectRoot, path));
  if (!isUtf8(bytes) || bytes.includes(0)) return undefined;
  return new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");
}

/** The user's modules that have been evaluated so far. */
export function loadedUserFiles(): string[] {
  return Object.keys(require.cache).filter(isUserFile);
}
