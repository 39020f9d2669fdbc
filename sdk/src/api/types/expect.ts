/** The types of `expect`. */

import type * as pw from "playwright-core";
import type { MaybeWrapped, Provenanced } from "../../core/provenance/types";
import type { Browser, BrowserMatchers, Locator, LocatorMatchers } from "./browser";

type Class = abstract new (...args: never[]) => unknown;
type Numeric = MaybeWrapped<number | bigint>;

/** `Result` is `void`, or a promise after `.resolves` and `.rejects`. */
export interface Matchers<Result> {
  readonly not: Matchers<Result>;
  /** An expectation on the decoded text, still linked to the op. */
  base64Decoded(): Matchers<Result>;
  toBe(expected: unknown): Result;
  toEqual(expected: unknown): Result;
  toStrictEqual(expected: unknown): Result;
  toMatchObject(expected: object): Result;
  toHaveLength(length: MaybeWrapped<number>): Result;
  toHaveProperty(path: string | readonly (string | number)[], value?: unknown): Result;
  toContain(item: unknown): Result;
  toContainEqual(item: unknown): Result;
  toMatch(pattern: MaybeWrapped<string> | RegExp): Result;
  toBeGreaterThan(bound: Numeric): Result;
  toBeGreaterThanOrEqual(bound: Numeric): Result;
  toBeLessThan(bound: Numeric): Result;
  toBeLessThanOrEqual(bound: Numeric): Result;
  toBeCloseTo(expected: MaybeWrapped<number>, digits?: number): Result;
  toBeInstanceOf(type: Class): Result;
  toBeTruthy(): Result;
  toBeFalsy(): Result;
  toBeNull(): Result;
  toBeUndefined(): Result;
  toBeDefined(): Result;
  toBeNaN(): Result;
  toThrow(expected?: MaybeWrapped<string> | RegExp | Class | Error | Asymmetric): Result;
}

export interface PromiseExpectation {
  readonly resolves: Matchers<Promise<void>>;
  readonly rejects: Matchers<Promise<void>>;
}

export interface Expectation extends Matchers<void>, PromiseExpectation {}

export interface FunctionExpectation extends Pick<Matchers<void>, "toThrow">, PromiseExpectation {
  readonly not: Pick<Matchers<void>, "toThrow">;
}

export interface Asymmetric {
  asymmetricMatch(actual: unknown): boolean;
}

export interface InvertibleMatchers {
  objectContaining(members: object): Asymmetric;
  arrayContaining(items: MaybeWrapped<readonly unknown[]>): Asymmetric;
  stringContaining(text: MaybeWrapped<string>): Asymmetric;
  stringMatching(pattern: MaybeWrapped<string> | RegExp): Asymmetric;
  closeTo(expected: MaybeWrapped<number>, digits?: number): Asymmetric;
}

export interface AsymmetricMatchers extends InvertibleMatchers {
  readonly not: InvertibleMatchers;
  anything(): Asymmetric;
  any(type: Class | BigIntConstructor | SymbolConstructor): Asymmetric;
}

export interface Expect extends ExpectCall, AsymmetricMatchers {
  /** A failure lets the test go on, and fails it at its end. */
  readonly soft: ExpectCall;
}

export interface ExpectCall {
  /** A value of type `any` may be any of those below. */
  <T>(value: 0 extends 1 & T ? T : never, message?: string): Expectation & LocatorMatchers & BrowserMatchers;
  (locator: Locator | pw.Locator, message?: string): LocatorMatchers;
  (browser: Browser | pw.Page, message?: string): BrowserMatchers;
  /** For a plain value, use `expectRaw`. */
  (value: Provenanced | null | undefined, message?: string): Expectation;
  (promise: PromiseLike<unknown>, message?: string): PromiseExpectation;
  (run: () => unknown, message?: string): FunctionExpectation;
}

/** No op explains a plain value, so `message` says what it is. */
export interface ExpectRaw {
  (message: string, value: unknown): Expectation;
  /** A failure lets the test go on, and fails it at its end. */
  soft(message: string, value: unknown): Expectation;
}
