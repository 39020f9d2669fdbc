/** Finds the part of a payload that an assertion checked. */

import type { Assertion } from "../record";
import { type Difference, differencesOf } from "./differences";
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
  /** The member that made a comparison fail. `path` leads on to it, unless an array method is in the way. */
  difference?: Difference;
}

export interface Found extends Mark {
  /** The key that the path asks for next, which the payload doesn't have. */
  missing: string | null;
}

/** Selectors, the best first. A bracket may stand for a missing member, which says less than one that differs. */
export const CHOSEN_MARKS = [".mark.chosen:not(:has(.bracket))", ".mark.chosen"];

const PICKS_AN_ITEM = ["<find>", "<findLast>", "<at>"];
const KEEPS_ITEMS = ["<filter>", "<slice>"];

/** A failed comparison has a mark for each member that differs. */
export function marksOf(check: Assertion, isChosen: boolean): Mark[] {
  const marks = differencesOf(check).map((difference) => {
    const path = isDerived(check.path) ? check.path : [...check.path, ...difference.path];
    return { path, check, isChosen, difference };
  });
  return marks.length > 0 ? marks : [{ path: check.path, check, isChosen }];
}

function isDerived(path: string[]): boolean {
  return path.some((key) => key.startsWith("<"));
}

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
  const follow = (path: string[]): [head: string[], rest: string[]] => {
    let length = 0;
    while (length < path.length && known.has(JSON.stringify(path.slice(0, length + 1)))) length++;
    return [path.slice(0, length), path.slice(length)];
  };
  return marks.map((mark) => {
    const { check, difference } = mark;
    const way = follow(mark.path);
    const item = isWhole ? onlyItem(places, ...way, check) : undefined;
    const [path, [next = "<none>"]] = item ? follow([...item, ...(difference?.path ?? [])]) : way;
    const isAbsent = difference?.isAbsent ?? check.actual === "undefined";
    const isMissing = !next.startsWith("<") && (isWhole ? isAbsent : next !== "length");
    return { ...mark, path, missing: isMissing ? next : null };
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
