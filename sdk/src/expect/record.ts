/** Puts assertions in the timeline, and remembers what a failed one compared. */

import type { Link } from "../provenance/link";
import type { Frame } from "../source/frames";
import { Entry } from "../timeline/entry";
import { shorten } from "../timeline/payload";

export interface Assertion {
  /** As written: `toBe`, `not.toContain`, `assert.equal`. */
  matcher: string;
  passed: boolean;
  message: string | undefined;
  link: Link | undefined;
  expected: string | null;
  actual: string | null;
  frames: Frame[];
}

export interface AssertionFailure {
  entry: Entry;
  /** Laid out for a diff. */
  expected: string | null;
  actual: string | null;
}

export class AssertionError extends Error {
  override name = "AssertionError";
}

/** By the error that the assertion threw. */
export const assertionFailures = new WeakMap<object, AssertionFailure>();

export function recordAssertion(assertion: Assertion): Entry {
  const { matcher, passed, message, link, expected, actual, frames } = assertion;
  const entry = new Entry(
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
