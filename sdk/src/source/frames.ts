/** Finds the user's own code in stack traces. */

import { readFileSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import { readingCode } from "../reads/journal";
import { sourceColumn } from "../rewrite/columns";
import type { Location } from "../wire";

/** Read once, so that a test which calls `process.chdir` moves nothing. */
export const projectRoot: string = process.cwd();

const SDK_ROOT = `${dirname(import.meta.dir)}/`;
const FRAME = /^\s+at (?:async )?(?:(.*?) \()?(?:file:\/\/)?(\/.*?):(\d+)(?::(\d+))?\)?$/;

export interface Frame {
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
export function userFrames(stack: unknown): Frame[] {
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
export function errorFrames(error: unknown): Frame[] {
  if (!(error instanceof Error) || typeof error.stack !== "string") return [];
  return userFrames(error.stack.replace(error.message, ""));
}

export function callerFrames(): Frame[] {
  return userFrames(new Error().stack);
}

export function callerLocation(): Location | null {
  return frameLocation(callerFrames()[0]);
}

export function frameLocation(frame: Frame | undefined): Location | null {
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

export function projectPath(path: string): string {
  return relative(projectRoot, resolve(projectRoot, path));
}

const linesByPath = new Map<string, string[]>();

/** No lines for a file that can't be read: a place is still useful without its text. */
export function sourceLines(path: string): string[] {
  const absolute = resolve(projectRoot, path);
  let lines = linesByPath.get(absolute);
  if (!lines) {
    try {
      lines = new TextDecoder().decode(readingCode(() => readFileSync(absolute))).split(/\r\n?|\n/);
    } catch {
      lines = [];
    }
    linesByPath.set(absolute, lines);
  }
  return lines;
}

/** The user's modules that have been evaluated so far. */
export function loadedUserFiles(): string[] {
  return Object.keys(require.cache).filter(isUserFile);
}
