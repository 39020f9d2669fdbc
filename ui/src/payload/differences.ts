/** Finds the members that made a comparison of two objects fail, from the values as they were printed. */

import type { Assertion } from "../record";
import { type Line, layOut, unquote } from "./layout";

export interface Difference {
  /** From the value that was checked. */
  path: string[];
  /** It was expected, and the value doesn't have it. */
  isAbsent: boolean;
}

const COMPARES = /^(resolves\.|rejects\.)?to(Equal|StrictEqual|MatchObject)$|^assert\.(deep|partial)/;
const ALLOWS_MORE = /toMatchObject|partial/;
/** A string, an escaped character, a class's name before its members, or a round bracket. */
const PIECE =
  /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`|\\.|(?:\b[A-Z]\w*|\[Object: null prototype\]) (?=[{[])|[()]/gs;
/** Printed in place of a value: a matcher, or what was nested too deep. */
const STAND_IN = /^[\w.]+\(\)$|^\[(Object|Array|Circular)/;
const MORE_ITEMS = /^\.\.\. \d+ more item/;
const CUT = /\.\.\. \(\d+ more characters\)$/;
const MOST = 200;

/** None if that can't be told. */
export function differencesOf(check: Assertion): Difference[] {
  if (check.passed || !COMPARES.test(check.matcher)) return [];
  // A failure's own values are laid out for a diff, so the parts that match are printed alike.
  const isAligned = check.failure?.expected != null && !check.matcher.startsWith("assert");
  const { expected, actual } = check.failure?.expected != null ? check.failure : check;
  const [wanted, got] = [read(expected), read(actual)];
  const found: Difference[] = [];
  for (const [key, { path, text }] of wanted.members) {
    const other = got.members.get(key)?.text;
    if (other === undefined) {
      if (text !== "undefined" && got.lacks(path) && wanted.isLike(got, path))
        found.push({ path, isAbsent: true });
    } else if (!isSame(text, other) && (isAligned || !(STAND_IN.test(text) || STAND_IN.test(other))))
      found.push({ path, isAbsent: false });
  }
  for (const [key, { path, key: name, text }] of got.members) {
    const mayBeExtra = text === "undefined" || (name !== null && ALLOWS_MORE.test(check.matcher));
    if (!mayBeExtra && !wanted.members.has(key) && wanted.lacks(path) && wanted.isLike(got, path))
      found.push({ path, isAbsent: false });
  }
  return found.slice(0, MOST);
}

function isSame(one: string, other: string): boolean {
  const opens = (text: string): string => text.replace(/^([[{])\s*[\]}]$/, "$1");
  const isString = /^["'`]/.test(one);
  return isString ? /^["'`]/.test(other) && unquote(one) === unquote(other) : opens(one) === opens(other);
}

class Printed {
  /** By path. */
  readonly members = new Map<string, Line>();
  /** The objects and arrays that were printed to their end. */
  readonly whole = new Set<string>();

  /** Whether a member that isn't here wasn't just left out. */
  lacks(path: string[]): boolean {
    return this.whole.has(parentOf(path));
  }

  /** Whether both have the same sort of thing around that member. */
  isLike(other: Printed, path: string[]): boolean {
    const [own, theirs] = [this, other].map(({ members }) => members.get(parentOf(path))?.text);
    return own !== undefined && theirs !== undefined && isSame(own, theirs);
  }
}

function parentOf(path: string[]): string {
  return JSON.stringify(path.slice(0, -1));
}

function read(text: string | null): Printed {
  const isCut = CUT.test(text ?? "");
  const lines = layOut(simplify((text ?? "").replace(CUT, "")), isCut) ?? [];
  const printed = new Printed();
  for (const [index, line] of (isCut ? lines.slice(0, -1) : lines).entries()) {
    const key = JSON.stringify(line.path);
    const ends = line.closes
      ? !MORE_ITEMS.test(lines[index - 1]?.text ?? "")
      : /^[[{]\s*[\]}]$/.test(line.text);
    if (ends) printed.whole.add(key);
    if (!line.closes && !MORE_ITEMS.test(line.text)) printed.members.set(key, line);
  }
  return printed;
}

/** Drops the arguments of matchers and the names of classes, which leaves what `layOut` can read. */
function simplify(text: string): string {
  let [kept, done, depth] = ["", 0, 0];
  for (const { 0: piece, index } of text.matchAll(PIECE)) {
    if (depth === 0) kept += text.slice(done, index);
    if (piece === ")") depth = Math.max(0, depth - 1);
    if (depth === 0 && !piece.endsWith(" ")) kept += piece;
    if (piece === "(") depth++;
    done = index + piece.length;
  }
  return depth === 0 ? kept + text.slice(done) : kept;
}
