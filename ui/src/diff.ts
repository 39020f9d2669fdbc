/** Compares two printed values line by line. */

import { diffArrays } from "diff";
import { count } from "./words";

export interface DiffLine {
  side: "both" | "expected" | "actual" | "gap";
  text: string;
  /** Where the line differs from its counterpart, if it has just one. */
  changed?: [number, number];
}

const CONTEXT = 3;
const MOST_EDITS = 2000;
const MOST_LINES = 1000;

export function diffLines(expected: string, actual: string): DiffLine[] {
  const [left, right] = [expected.split("\n"), actual.split("\n")];
  const parts = diffArrays(left, right, { maxEditLength: MOST_EDITS }) ?? [
    { value: left, removed: true, added: false },
    { value: right, removed: false, added: true },
  ];
  const lines = parts.flatMap(({ value, removed, added }, index): DiffLine[] => {
    if (!removed && !added) return context(value, index > 0, index < parts.length - 1);
    const neighbour = parts[removed ? index + 1 : index - 1];
    const other = (removed ? neighbour?.added : neighbour?.removed) ? neighbour?.value : undefined;
    return value.map((text, at) => ({
      side: removed ? "expected" : "actual",
      text,
      changed: other?.length === value.length ? changedRange(text, other[at] ?? "") : undefined,
    }));
  });
  if (lines.length <= MOST_LINES) return lines;
  return [
    ...lines.slice(0, MOST_LINES),
    { side: "gap", text: count(lines.length - MOST_LINES, "more line") },
  ];
}

function context(texts: string[], followsChange: boolean, precedesChange: boolean): DiffLine[] {
  const lines = texts.map((text): DiffLine => ({ side: "both", text }));
  const [head, tail] = [followsChange ? CONTEXT : 0, precedesChange ? CONTEXT : 0];
  const hidden = lines.length - head - tail;
  if (hidden > 1) lines.splice(head, hidden, { side: "gap", text: count(hidden, "equal line") });
  return lines;
}

export function changedRange(text: string, other: string): [number, number] | undefined {
  const [own, theirs] = [[...text], [...other]];
  const shortest = Math.min(own.length, theirs.length);
  let [head, tail] = [0, 0];
  while (head < shortest && own[head] === theirs[head]) head++;
  while (head + tail < shortest && own.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  const offset = (characters: number): number => own.slice(0, characters).join("").length;
  return head + tail > 2 ? [offset(head), offset(own.length - tail)] : undefined;
}
