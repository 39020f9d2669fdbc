/**
 * Deep equality by Jest's rules, less two ways in which Jest's pass without checking anything: it
 * ignores trailing undefined items, and in a subset lets an object without members match anything.
 */

import { inspect } from "node:util";
import { bytesOf, isBinary, isObject } from "../../core/objects";

/** A stand-in on the expected side, such as `expect.any(String)`. */
export class AsymmetricMatcher {
  constructor(
    readonly description: string,
    readonly asymmetricMatch: (actual: unknown) => boolean,
  ) {}

  [inspect.custom](): string {
    return this.description;
  }
}

/** The rules of `toEqual`, `toStrictEqual` and `toMatchObject`. */
export type EqualityMode = "loose" | "strict" | "subset";

type Members = Record<PropertyKey, unknown>;
type Compare = (actual: unknown, expected: unknown) => boolean;

export function equals(actual: unknown, expected: unknown, mode: EqualityMode = "loose"): boolean {
  const enclosing: [object, object][] = [];
  const compare: Compare = (a, b) => {
    if (b instanceof AsymmetricMatcher) return b.asymmetricMatch(a);
    if (a instanceof AsymmetricMatcher) return a.asymmetricMatch(b);
    if (Object.is(a, b)) return true;
    if (!isObject(a) || !isObject(b)) return false;
    if (enclosing.some(([outerA, outerB]) => outerA === a && outerB === b)) return true;
    enclosing.push([a, b]);
    const same = compareObjects(a, b, mode, compare);
    enclosing.pop();
    return same;
  };
  return compare(actual, expected);
}

function tag(value: unknown): string {
  return Object.prototype.toString.call(value);
}

function isRecord(value: unknown): value is Members {
  return tag(value) === "[object Object]" && !(value instanceof AsymmetricMatcher);
}

function compareObjects(a: Members, b: Members, mode: EqualityMode, compare: Compare): boolean {
  if (mode === "subset" && isRecord(b)) return keys(b).every((key) => key in a && compare(a[key], b[key]));
  if (tag(a) !== tag(b)) return false;
  if (mode === "strict" && prototypeOf(a) !== prototypeOf(b)) return false;
  if (a instanceof Error && b instanceof Error) return a.message === b.message;
  if (a instanceof RegExp || a instanceof URL) return String(a) === String(b);
  if ([Date, Number, String, Boolean].some((type) => a instanceof type))
    return Object.is(a.valueOf(), b.valueOf());
  if (isBinary(a)) return isBinary(b) && Buffer.compare(bytesOf(a), bytesOf(b)) === 0;
  if (a instanceof Set || a instanceof Map) return sameInAnyOrder([...a], items(b), compare);
  if (Array.isArray(a))
    return a.length === b.length && sameMembers(a as unknown as Members, b, mode, compare);
  if (Symbol.iterator in a) {
    return Symbol.iterator in b && compare(items(a), items(b)) && sameMembers(a, b, mode, compare);
  }
  // Two responses or promises have no members to tell them apart, which doesn't make them equal.
  return (isRecord(a) || keys(a).length > 0) && sameMembers(a, b, mode, compare);
}

function sameMembers(a: Members, b: Members, mode: EqualityMode, compare: Compare): boolean {
  const own = (value: Members, key: PropertyKey): unknown =>
    Object.hasOwn(value, key) ? value[key] : undefined;
  return [...new Set([...keys(a), ...keys(b)])].every(
    (key) =>
      (mode !== "strict" || Object.hasOwn(a, key) === Object.hasOwn(b, key)) &&
      compare(own(a, key), own(b, key)),
  );
}

function sameInAnyOrder(actual: unknown[], expected: unknown[], compare: Compare): boolean {
  if (actual.length !== expected.length) return false;
  const unused = [...actual];
  return expected.every((item) => {
    const index = unused.findIndex((candidate) => compare(candidate, item));
    return index >= 0 && unused.splice(index, 1).length === 1;
  });
}

export function keys(value: object): PropertyKey[] {
  return Reflect.ownKeys(value).filter((key) => Object.prototype.propertyIsEnumerable.call(value, key));
}

function prototypeOf(value: object): unknown {
  return Object.getPrototypeOf(value) ?? Object.prototype;
}

function items(iterable: object): unknown[] {
  return [...(iterable as Iterable<unknown>)];
}

/** `actual` as a diff against `expected` should show it: without what the comparison ignores. */
export function relevantPart(actual: unknown, expected: unknown, mode: EqualityMode, depth = 0): unknown {
  if (equals(actual, expected, mode)) return expected;
  if (depth > 50) return actual;
  const part = (item: unknown, other: unknown): unknown => relevantPart(item, other, mode, depth + 1);
  if (Array.isArray(actual) && Array.isArray(expected))
    return actual.map((item, index) => part(item, expected[index]));
  if (!isRecord(actual) || !isRecord(expected) || prototypeOf(actual) !== Object.prototype) return actual;
  return Object.fromEntries(
    Object.entries(actual)
      .filter(([key]) => mode !== "subset" || key in expected)
      .map(([key, item]) => [key, part(item, expected[key])]),
  );
}
