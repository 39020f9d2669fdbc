/** Playwright's `waitForFunction` takes a promise for true, whatever it resolves to. This one waits for it. */

import type { Frame } from "playwright-core";
import { parses } from "./function-source";

/**
 * Playwright evaluates the text once in each document, and then calls the result until it is true. No
 * call begins while an earlier one's promise is pending.
 */
const AWAITING = `(predicate) => {
  let pending = false, outcome;
  return (...args) => {
    if (outcome) return outcome();
    if (pending) return false;
    const result = predicate(...args);
    if (typeof result?.then !== "function") return result;
    pending = true;
    result.then(
      (value) => { pending = false; if (value) outcome = () => value; },
      (error) => { outcome = () => { throw error; }; },
    );
    return false;
  };
}`;

const mended = new WeakSet<object>();

/** It is mended on the class, so that packages and the plain page have it too. A page calls its frame's. */
export function mendWaitForFunction(frame: Frame): void {
  const frames = Object.getPrototypeOf(frame);
  if (mended.has(frames)) return;
  mended.add(frames);
  const original = frames.waitForFunction;
  frames.waitForFunction = function (this: Frame, code: unknown, ...rest: unknown[]): unknown {
    return original.call(this, awaitingPredicate(code), ...rest);
  };
}

/** `code` is a function, or an expression in a string. */
function awaitingPredicate(code: unknown): unknown {
  if (typeof code !== "function" && typeof code !== "string") return code;
  const predicate =
    typeof code === "string" ? `() => globalThis.eval(${JSON.stringify(code)})` : asExpression(code);
  return Object.assign(() => {}, { toString: () => `(${AWAITING})(${predicate}\n)` });
}

/** A method's text, as in `ready() {...}`, is no expression. */
function asExpression(code: object): string {
  const text = String(code);
  return parses(`(${text}\n)`) ? text : `Object.values({${text}\n})[0]`;
}
