/** Puts assertions in the timeline, and remembers what a failed one compared. */

import type { Link } from "../../core/provenance/link";
import type { StackFrame } from "../../core/source/frames";
import { type DetailOf, TimelineEntry } from "../../core/timeline/entry";
import { shorten } from "../../core/timeline/payload";

interface Assertion extends Pick<DetailOf<"assertion">, "matcher" | "passed" | "expected" | "actual"> {
  message: string | undefined;
  link: Link | undefined;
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

export function recordAssertion({ message, link, frames, ...outcome }: Assertion): TimelineEntry {
  const words = message === undefined ? null : shorten(message);
  const source = { sourceSeq: null, path: [...(link?.path ?? [])] };
  const entry = new TimelineEntry({ kind: "assertion", ...outcome, message: words, ...source }, frames);
  entry.source = link?.origin ?? null;
  entry.end();
  return entry;
}
