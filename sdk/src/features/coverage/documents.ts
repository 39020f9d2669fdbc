/**
 * V8 keeps the counts of a document that its page has left, unless the page moves to another process
 * or its counters start afresh. So each document runs a script of ours: while that still has its
 * count, so has all that ran there.
 */

import type { CDPSession } from "playwright-core";
import type { LoadedScript } from "./log";

export interface PageDocument {
  scripts: LoadedScript[];
  /** The URL of each load since the last take. */
  loads: string[];
  /** The URL of our script, once that has run in it. */
  mark?: string | undefined;
}

let marks = 0;

/** It doesn't wait, since a page may be busy. */
export function markDocument(session: CDPSession, ran: (mark: string) => void): void {
  const mark = `forkspec-mark-${++marks}`;
  session.send("Runtime.evaluate", { expression: `0\n//# sourceURL=${mark}`, silent: true }).then(
    () => ran(mark),
    () => {},
  );
}
