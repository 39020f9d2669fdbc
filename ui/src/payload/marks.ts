/** Finds the part of a payload that an assertion checked. */

import type { Assertion } from "../record";
import { layOut, unquote } from "./layout";

/** A value in a payload. */
export interface Place {
  path: string[];
  /** As printed, for a primitive. */
  text: string;
}

export interface Mark {
  /** From the payload's root. It grows shorter where the way can't be followed. */
  path: string[];
  check: Assertion;
  isChosen: boolean;
}

export interface Found extends Mark {
  /** The key that the path asks for next, which the payload doesn't have. */
  missing: string | null;
}

const PICKS_AN_ITEM = ["<find>", "<findLast>", "<at>"];
const KEEPS_ITEMS = ["<filter>", "<slice>"];

/** The marks in the member `key` of an op's result. */
export function within(marks: Mark[], ...keys: string[]): Mark[] {
  const inside = marks.filter((mark) => keys.includes(mark.path[0] ?? ""));
  return inside.map((mark) => ({ ...mark, path: mark.path.slice(1) }));
}

export function startsWith(path: string[], head: string[]): boolean {
  return head.length <= path.length && head.every((key, index) => key === path[index]);
}

/** `isWhole` says that nothing was cut from the payload. */
export function locate(places: Place[], marks: Mark[], isWhole: boolean): Found[] {
  const known = new Set(places.map((place) => JSON.stringify(place.path)));
  return marks.map((mark) => {
    const { path } = mark;
    let length = 0;
    while (length < path.length && known.has(JSON.stringify(path.slice(0, length + 1)))) length++;
    const [head, rest] = [path.slice(0, length), path.slice(length)];
    const item = isWhole ? onlyItem(places, head, rest, mark.check) : undefined;
    const next = rest[0] ?? "<none>";
    const isMissing =
      !next.startsWith("<") && (isWhole ? mark.check.actual === "undefined" : next !== "length");
    return { ...mark, path: item ?? head, missing: isMissing ? next : null };
  });
}

/** The record doesn't say which item `find` chose. It is known when only one has the value. */
function onlyItem(places: Place[], head: string[], rest: string[], check: Assertion): string[] | undefined {
  const picking = rest.findIndex((key) => !KEEPS_ITEMS.includes(key));
  const pick = rest[picking] ?? "";
  const picks = PICKS_AN_ITEM.includes(pick) || (picking > 0 && /^\d+$/.test(pick));
  if (!picks || check.actual === null) return undefined;
  const tail = rest.slice(picking + 1);
  const members = layOut(check.actual, false) ?? [{ path: [], text: check.actual }];
  const leaves = members.filter(({ text }) => !/^[[\]{}]$/.test(text));
  const texts = new Map(places.map(({ path, text }) => [JSON.stringify(path), unquote(text)]));
  const matches = places
    .filter(({ path }) => path.length === head.length + 1 && startsWith(path, head))
    .map(({ path }) => [...path, ...tail])
    .filter((path) =>
      leaves.every((leaf) => texts.get(JSON.stringify([...path, ...leaf.path])) === unquote(leaf.text)),
    );
  return matches.length === 1 ? matches[0] : undefined;
}

/** The classes of something that `marks` point at. A failure outranks a pass. */
export function tone(marks: Mark[]): string {
  if (marks.length === 0) return "";
  const verdict = marks.some((mark) => !mark.check.passed) ? "failed" : "passed";
  return `mark mark-${verdict}${marks.some((mark) => mark.isChosen) ? " chosen" : ""}`;
}
