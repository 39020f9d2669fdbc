/** The value matchers. They see only raw values, and follow Jest. */

import { isObject } from "../../core/objects";
import { formatInline } from "../../core/timeline/format";
import { AsymmetricMatcher, type EqualityMode, equals, relevantPart } from "./equality";

/** A matcher was given something that it can't judge. That fails with and without `.not`. */
export class MatcherMisuse extends Error {}

/** It lacks an `await`. */
export class UnawaitedValue extends MatcherMisuse {}

export interface MatchResult {
  pass: boolean;
  /** Completes "expected the value ...", such as `to be 200`. */
  claim: string;
  /** Two values whose diff explains a failure. */
  diff?: () => { expected: unknown; actual: unknown };
  hint?: string;
}

export type Matcher = (actual: unknown, ...args: unknown[]) => MatchResult;

const CLAIM_LIMIT = 120;

export function brief(value: unknown): string {
  return formatInline(value, CLAIM_LIMIT);
}

function misuse(side: "the value" | "the argument", kind: string, value: unknown): never {
  throw new MatcherMisuse(`${side} must be ${kind}, but is ${brief(value)}`);
}

export function matchesText(text: string, pattern: string | RegExp): boolean {
  // `search` ignores a global pattern's `lastIndex`, so the same pattern can be used again.
  return typeof pattern === "string" ? text.includes(pattern) : text.search(pattern) >= 0;
}

export function isClose(actual: number, expected: number, digits: number): boolean {
  return actual === expected || Math.abs(actual - expected) < 10 ** -digits / 2;
}

function deep(verb: string, mode: EqualityMode): Matcher {
  return (actual, expected) => ({
    pass: equals(actual, expected, mode),
    claim: `to ${verb} ${brief(expected)}`,
    diff: () => ({ expected, actual: relevantPart(actual, expected, mode) }),
  });
}

function ordered(relation: string, holds: (a: number | bigint, b: number | bigint) => boolean): Matcher {
  return (actual, expected) => {
    if (typeof actual !== "number" && typeof actual !== "bigint") misuse("the value", "a number", actual);
    if (typeof expected !== "number" && typeof expected !== "bigint")
      misuse("the argument", "a number", expected);
    return { pass: holds(actual, expected), claim: `to be ${relation} ${brief(expected)}` };
  };
}

function state(name: string, holds: (actual: unknown) => boolean): Matcher {
  return (actual, ...args) => {
    if (args[0] !== undefined) throw new MatcherMisuse(`it takes no argument, but got ${brief(args[0])}`);
    return { pass: holds(actual), claim: `to be ${name}` };
  };
}

function itemsOf(actual: unknown): unknown[] {
  if (typeof actual !== "string" && !(isObject(actual) && Symbol.iterator in actual)) {
    misuse("the value", "a string, an array or another iterable", actual);
  }
  return [...(actual as Iterable<unknown>)];
}

function propertyPath(path: unknown, actual: unknown): PropertyKey[] {
  if (Array.isArray(path) && path.length > 0) return path;
  if (typeof path !== "string") misuse("the argument", 'a path such as "a.b[0]", or an array of keys', path);
  if (isObject(actual) && Object.hasOwn(actual, path)) return [path];
  return path.match(/[^.[\]]+/g) ?? [path];
}

function toHaveProperty(actual: unknown, ...args: unknown[]): MatchResult {
  if (actual === null || actual === undefined) misuse("the value", "an object", actual);
  let found = true;
  let value: unknown = actual;
  for (const key of propertyPath(args[0], actual)) {
    found &&= value !== null && value !== undefined && key in Object(value);
    value = found ? Object(value)[key] : undefined;
  }
  const claim = `to have the property ${brief(args[0])}`;
  if (args.length < 2) return { pass: found, claim };
  const expected = args[1];
  return {
    pass: found && equals(value, expected),
    claim: `${claim} equal to ${brief(expected)}`,
    diff: () => ({ expected, actual: relevantPart(value, expected, "loose") }),
  };
}

/** What a function threw, or a promise rejected with. */
export class Thrown {
  constructor(readonly error: unknown) {}
}

function callForError(actual: unknown): Thrown | undefined {
  if (typeof actual !== "function") misuse("the value", "a function", actual);
  let result: unknown;
  try {
    result = actual();
  } catch (error) {
    return new Thrown(error);
  }
  if (!(result instanceof Promise)) return undefined;
  result.catch(() => {});
  throw new MatcherMisuse("the function is async: write await expect(...).rejects.toThrow()");
}

function toThrow(actual: unknown, expected?: unknown): MatchResult {
  const thrown = actual instanceof Thrown ? actual : callForError(actual);
  const error = thrown?.error;
  const message = isObject(error) && typeof error.message === "string" ? error.message : String(error);
  const result = (holds: boolean, what: string): MatchResult => ({
    pass: thrown !== undefined && holds,
    claim: `to throw${what}`,
    hint: thrown ? `it threw ${formatInline(error)}` : "it did not throw",
  });
  if (expected === undefined) return result(true, "");
  if (typeof expected === "function") return result(error instanceof expected, ` a ${expected.name}`);
  const what = ` ${brief(expected)}`;
  if (typeof expected === "string" || expected instanceof RegExp)
    return result(matchesText(message, expected), what);
  if (expected instanceof AsymmetricMatcher) return result(expected.asymmetricMatch(error), what);
  if (isObject(expected) && "message" in expected) return result(message === expected.message, what);
  return misuse("the argument", "a string, a regular expression, a class or an error", expected);
}

export const matchers = {
  toBe: (actual, expected) => {
    const pass = Object.is(actual, expected);
    const hint =
      !pass && equals(actual, expected) ? "they are equal but not the same object: use toEqual" : undefined;
    return { pass, claim: `to be ${brief(expected)}`, diff: () => ({ expected, actual }), hint };
  },
  toEqual: deep("equal", "loose"),
  toStrictEqual: deep("strictly equal", "strict"),
  toMatchObject: (actual, expected) => {
    if (!isObject(actual)) misuse("the value", "an object", actual);
    if (!isObject(expected)) misuse("the argument", "an object", expected);
    return deep("match", "subset")(actual, expected);
  },
  toHaveLength: (actual, expected) => {
    const length = (actual as { length?: unknown } | null | undefined)?.length;
    if (typeof length !== "number") misuse("the value", "something with a length", actual);
    if (!Number.isSafeInteger(expected) || Number(expected) < 0)
      misuse("the argument", "a whole number", expected);
    return {
      pass: length === expected,
      claim: `to have length ${expected}`,
      hint: `its length is ${length}`,
    };
  },
  toHaveProperty,
  toContain: (actual, expected) => {
    const claim = `to contain ${brief(expected)}`;
    if (typeof actual !== "string") return { pass: itemsOf(actual).some((item) => item === expected), claim };
    if (typeof expected !== "string") misuse("the argument", "a string, as the value is one", expected);
    return { pass: actual.includes(expected), claim };
  },
  toContainEqual: (actual, expected) => ({
    pass: itemsOf(actual).some((item) => equals(item, expected)),
    claim: `to contain an item equal to ${brief(expected)}`,
  }),
  toMatch: (actual, expected) => {
    if (typeof actual !== "string") misuse("the value", "a string", actual);
    if (typeof expected !== "string" && !(expected instanceof RegExp)) {
      misuse("the argument", "a string or a regular expression", expected);
    }
    return { pass: matchesText(actual, expected), claim: `to match ${brief(expected)}` };
  },
  toBeGreaterThan: ordered("greater than", (a, b) => a > b),
  toBeGreaterThanOrEqual: ordered("at least", (a, b) => a >= b),
  toBeLessThan: ordered("less than", (a, b) => a < b),
  toBeLessThanOrEqual: ordered("at most", (a, b) => a <= b),
  toBeCloseTo: (actual, expected, digits = 2) => {
    if (typeof actual !== "number") misuse("the value", "a number", actual);
    if (typeof expected !== "number") misuse("the argument", "a number", expected);
    if (typeof digits !== "number") misuse("the argument", "a number of digits", digits);
    return { pass: isClose(actual, expected, digits), claim: `to be ${expected} to ${digits} digits` };
  },
  toBeInstanceOf: (actual, expected) => {
    if (typeof expected !== "function") misuse("the argument", "a class", expected);
    return { pass: actual instanceof expected, claim: `to be an instance of ${expected.name}` };
  },
  toBeTruthy: state("truthy", (actual) => Boolean(actual)),
  toBeFalsy: state("falsy", (actual) => !actual),
  toBeNull: state("null", (actual) => actual === null),
  toBeUndefined: state("undefined", (actual) => actual === undefined),
  toBeDefined: state("defined", (actual) => actual !== undefined),
  toBeNaN: state("NaN", (actual) => Number.isNaN(actual)),
  toThrow,
} satisfies Record<string, Matcher>;
