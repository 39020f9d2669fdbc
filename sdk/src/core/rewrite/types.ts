/** What the rewriter makes of one module. It is JSON, so that it can be cached. */

import type { Insertion } from "../source/columns";

/** Something in the code that can fail a test, or may lead to code that can. */
export interface Check {
  /** The offset at which it ends. */
  at: number;
  /** A guard is a `throw` under a condition. */
  kind: "assertion" | "guard" | "throw" | "call" | "methodCall";
  /** What is called. */
  name?: string;
}

/** Code that may run later: a function, or what follows an `await` or a `then`. */
export interface Site {
  from: number;
  to: number;
  line: number;
  column: number;
  /** The name of a function. */
  name?: string;
  isDefaultExport?: boolean;
  /** What the code waits for: the clock, anything else, or anything else over and over. */
  waitsFor?: "time" | "event" | "events";
}

export interface Rewrite {
  /** In the order of their offsets. */
  insertions: Insertion[];
  checks: Check[];
  /** Rewritten code names each by the module's key and its index here. */
  sites: Site[];
}
