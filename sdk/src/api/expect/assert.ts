/** Node's strict `assert`, recorded. It unwraps its arguments: a wrapped `false` is truthy. */

import { AssertionError, strict } from "node:assert";
import { linkOf, takeLink } from "../../core/provenance/link";
import { unwrapDeep } from "../../core/provenance/unwrap";
import { callerFrames } from "../../core/source/frames";
import { misuses } from "../../core/source/problem";
import { mustAwait } from "../../core/timeline/awaiting";
import { formatBlock, formatInline } from "../../core/timeline/format";
import { everyPassword } from "../../core/timeline/passwords";
import { brief } from "./matchers";
import { assertionFailures, recordAssertion } from "./record";

type Check = (...args: unknown[]) => unknown;

/** How many arguments each check takes before the user's message. */
const CHECKS: Record<string, number> = {
  fail: 0,
  ok: 1,
  ifError: 1,
  equal: 2,
  notEqual: 2,
  strictEqual: 2,
  notStrictEqual: 2,
  deepEqual: 2,
  notDeepEqual: 2,
  deepStrictEqual: 2,
  notDeepStrictEqual: 2,
  partialDeepStrictEqual: 2,
  match: 2,
  doesNotMatch: 2,
  throws: 2,
  doesNotThrow: 2,
  rejects: 2,
  doesNotReject: 2,
};

/** Node words this failure by quoting its caller's source, which here would be ours. */
function ok(value: unknown, message?: unknown): void {
  if (value instanceof Promise) strict.fail("assert: the value is a promise: await it");
  strict.ok(value, (message as string | undefined) ?? `expected ${brief(value)} to be truthy`);
}

function recorded(matcher: string, check: Check, arity: number): Check {
  return (...given) => {
    const link = takeLink(given[0]) ?? linkOf(given[1]);
    const frames = callerFrames();
    const args = given.map(unwrapDeep);
    const shown = everyPassword.hide(args);
    const message = args[arity];
    const record = (passed: boolean) =>
      recordAssertion({
        matcher,
        passed,
        message: typeof message === "string" ? message : undefined,
        link,
        expected: arity > 1 && args.length > 1 ? formatInline(shown[1]) : null,
        actual: arity > 0 ? formatInline(shown[0]) : null,
        frames,
      });
    const pass = (): void => void record(true);
    const fail = (error: unknown): never => {
      const entry = record(false);
      const compared = /\.(?!not)\w*equal$/i.test(matcher) && error instanceof AssertionError;
      // Node's own message holds a diff, and the report draws one too.
      if (compared && error.generatedMessage)
        error.message = `expected ${brief(shown[0])} to equal ${brief(shown[1])}`;
      if (error instanceof AssertionError) error.message = everyPassword.hideInMessage(error.message);
      if (typeof error === "object" && error !== null) {
        const [actual = null, expected = null] = compared ? shown.slice(0, 2).map(formatBlock) : [];
        assertionFailures.set(error, { entry, expected, actual });
        if (check === ok && args[0] instanceof Promise) misuses.add(error);
      }
      throw error;
    };
    let result: unknown;
    try {
      result = check(...args);
    } catch (error) {
      fail(error);
    }
    return result instanceof Promise
      ? mustAwait(matcher, result.then(pass, fail), undefined, frames)
      : pass();
  };
}

function build(): typeof strict {
  const checks = { ...strict, ok } as unknown as Record<string, Check>;
  const root = recorded("assert", ok, 1);
  const methods = Object.entries(CHECKS).flatMap(([name, arity]) => {
    const check = checks[name];
    return check ? [[name, recorded(`assert.${name}`, check, arity)]] : [];
  });
  return Object.assign(root, Object.fromEntries(methods), { AssertionError, strict: root });
}

export const assert: typeof strict = build();
