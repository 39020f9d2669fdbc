/** Finds the part of a text that an assertion is about. Text has no paths. */

import { diffArrays } from "diff";
import { changedRange } from "../diff";
import type { Assertion } from "../record";
import { oneLine, output } from "../words";
import { unquote } from "./layout";

type Range = [start: number, end: number];

export interface Passages {
  ranges: Range[];
  /** Says why there are none, or that they are not a match. */
  note?: string;
}

const SEARCHES = /(^|\.)(toContain|toContainText|toMatch|match|doesNotMatch)$/;
const COMPARES = /^(toBe|toEqual|toStrictEqual|assert\.(equal|strictEqual|deepEqual|deepStrictEqual))$/;
const NEGATED = /(^|\.)(not\.|doesNot)/;
/** The first argument, as it was printed. */
const STRING = /^("(?:[^"\\]|\\.)*")(?:$|\.\.\.|,)/s;
const PATTERN = /^\/(.+)\/([a-z]*)(?:$|, \{)/s;
/** Characters that must match for text to count as close, and how many of a pattern's are tried. */
const [CLOSE, LONGEST_TRY] = [4, 200];
const MOST_EDITS = 500;

/** Such a text is shown in line, and may be highlighted as a whole. */
export function isShort(text: string): boolean {
  return text.length <= 80 && !text.trim().includes("\n");
}

export function isSearch(check: Assertion): boolean {
  return SEARCHES.test(check.matcher) && soughtBy(check) !== null;
}

/** Null if the assertion is about all of it. `text` is as shown, and `isWhole` says that nothing was cut. */
export function passagesOf(check: Assertion, text: string, isWhole: boolean): Passages | null {
  if (!check.passed && COMPARES.test(check.matcher)) return changedParts(check, text, isWhole);
  const sought = SEARCHES.test(check.matcher) ? soughtBy(check) : null;
  if (!sought) return null;
  const match = find(text, sought);
  if (match) return { ranges: [match] };
  const what = oneLine(check.expected ?? "");
  const isNegated = NEGATED.test(check.matcher);
  if (check.passed !== isNegated) {
    // The test found it: past the cut, or in a value that it made of this text.
    return isWhole ? null : { ranges: [], note: `What was recorded has no match for ${what}.` };
  }
  const closest = isNegated ? null : findStart(text, sought);
  if (!closest && isShort(text)) return null;
  const note = `Nothing matches ${what}.${closest ? " The closest text is highlighted." : ""}`;
  return { ranges: closest ? [closest] : [], note };
}

function soughtBy({ expected }: Assertion): string | RegExp | null {
  const [, source, flags = ""] = PATTERN.exec(expected ?? "") ?? [];
  return source === undefined ? stringIn(expected) || null : compile(source, flags.replace("g", ""));
}

function stringIn(printed: string | null): string | null {
  const [, literal] = STRING.exec(printed ?? "") ?? [];
  return literal === undefined ? null : output(unquote(literal));
}

function compile(source: string, flags: string): RegExp | null {
  try {
    return new RegExp(source, flags);
  } catch {
    return null;
  }
}

function find(text: string, sought: string | RegExp | null): Range | null {
  if (typeof sought === "string") {
    // The text is shown without its last line break.
    const start = `${text}\n`.indexOf(sought);
    return start < 0 ? null : [start, start + sought.length];
  }
  const match = sought?.exec(text);
  return match?.[0] ? [match.index, match.index + match[0].length] : null;
}

/** The match for the longest beginning of `sought` that has one. */
function findStart(text: string, sought: string | RegExp): Range | null {
  const whole = typeof sought === "string" ? sought : sought.source;
  for (let length = Math.min(whole.length - 1, LONGEST_TRY); length >= CLOSE; length--) {
    const start = whole.slice(0, length);
    const range = find(text, typeof sought === "string" ? start : compile(start, sought.flags));
    if (range) return range[1] - range[0] >= CLOSE ? range : null;
  }
  return null;
}

/** The lines of `text`, or the part of its only line, that the expected text doesn't have. */
function changedParts(check: Assertion, text: string, isWhole: boolean): Passages | null {
  const values = check.failure?.expected != null ? check.failure : check;
  const [expected, actual] = [values.expected, values.actual].map((printed) =>
    printed?.endsWith('"') ? stringIn(printed) : null,
  );
  const isThisText = isWhole ? actual?.trim() === text.trim() : actual?.startsWith(text);
  if (expected == null || !isThisText || isShort(text)) return null;
  if (!text.includes("\n")) {
    const range = changedRange(text, expected.replace(/\n$/, ""));
    return range && range[1] > range[0] ? { ranges: [range] } : null;
  }
  const ranges: Range[] = [];
  let start = 0;
  const parts = diffArrays(expected.split("\n"), text.split("\n"), { maxEditLength: MOST_EDITS }) ?? [];
  for (const { value, added, removed } of parts) {
    if (removed) continue;
    const end = start + value.join("\n").length;
    if (added && end > start) ranges.push([start, end]);
    start = end + 1;
  }
  return ranges.length > 0 ? { ranges } : null;
}
