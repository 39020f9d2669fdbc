/** Puts assertions in the timeline, and remembers what a failed one compared. */

import type { Link } from "../../core/provenance/link";
import type { StackFrame } from "../../core/source/frames";
import { TimelineEntry } from "../../core/timeline/entry";
import { shorten } from "../../core/timeline/payload";

export interface Assertion {
  /** As written: `toBe`, `not.toContain`, `assert.equal`. */
  matcher: string;
  passed: boolean;
  message: string | undefined;
  link: Link | undefined;
  expected: string | null;
  actual: string | null;
  frames: StackFrame[];
}

export interface AssertionFailure {
  entry: TimelineEntry;
  /** Laid out for a diff. */
  expected: string | null;
  actual: string | null;
}

export class AssertionError extends Error {
  override name = "AssertionError";
}

/** By the error that the assertion threw. */
export const assertionFailures = new WeakMap<object, AssertionFailure>();

export function recordAssertion(assertion: Assertion): TimelineEntry {
  const { matcher, passed, message, link, expected, actual, frames } = assertion;
  const entry = new TimelineEntry(
    {
      kind: "assertion",
      matcher,
      passed,
      message: message === undefined ? null : shorten(message),
      sourceSeq: null,
      path: [...(link?.path ?? [])],
      expected,
      actual,
    },
    frames,
  );
  entry.source = link?.origin ?? null;
  entry.end();
  return entry;
}
