/** A mistake in the suite, with its place and its fix. */

import type { Location, Problem } from "../wire";
import { callerLocation } from "./frames";

export class SuiteError extends Error {
  override name = "SuiteError";
  readonly help: string | null;
  readonly location: Location | null;

  constructor(message: string, help: string | null, location: Location | null = callerLocation()) {
    super(message);
    this.help = help;
    this.location = location;
  }

  toProblem(): Problem {
    return { message: this.message, location: this.location, details: [], help: this.help };
  }
}

/** Errors of other classes that are the suite's own mistake too. */
export const misuses = new WeakSet<object>();

/** Errors whose message ends with a line of help. */
export const errorsWithHelp = new WeakSet<object>();

/** The candidate that `word` is most likely a misspelling of. */
export function closest(word: string, candidates: readonly string[]): string | undefined {
  const lower = word.toLowerCase();
  const limit = word.length < 3 ? word.length - 1 : Math.floor(word.length / 3);
  const [near] = candidates
    .map((candidate) => ({ candidate, edits: editDistance(lower, candidate.toLowerCase()) }))
    .filter(({ edits }) => edits <= limit)
    .sort((a, b) => a.edits - b.edits);
  if (near || word.length < 3) return near?.candidate;
  return candidates.find((candidate) => {
    const other = candidate.toLowerCase();
    return other.startsWith(lower) || lower.startsWith(other);
  });
}

/** "did you mean" when one of `names` is close, else all of them. */
export function suggest(word: string, names: readonly string[], plural: string): string {
  const near = closest(word, names);
  return near === undefined ? `the ${plural} are ${names.join(", ")}` : `did you mean "${near}"?`;
}

/** Counts insertions, deletions, replacements and swaps of neighbours. */
export function editDistance(a: string, b: string): number {
  const table: number[][] = [];
  const cell = (i: number, j: number): number => table[i]?.[j] ?? Number.POSITIVE_INFINITY;
  for (let i = 0; i <= a.length; i++) {
    const row: number[] = [];
    table.push(row);
    for (let j = 0; j <= b.length; j++) {
      const replace = cell(i - 1, j - 1) + (a[i - 1] === b[j - 1] ? 0 : 1);
      const swap = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? cell(i - 2, j - 2) + 1 : replace;
      row.push(i === 0 || j === 0 ? i + j : Math.min(cell(i - 1, j) + 1, cell(i, j - 1) + 1, replace, swap));
    }
  }
  return cell(a.length, b.length);
}
