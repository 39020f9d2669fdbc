/** The arguments of a call, as Playwright takes them and as the timeline shows them. */

import { inspect } from "node:util";
import { unwrapDeep } from "../provenance/unwrap";
import { SuiteError } from "../source/problem";
import { recordItems } from "../timeline/payload";
import type { JsonValue } from "../wire";
import { rawArgument, targetOf } from "./target";

type Predicate = (...args: unknown[]) => unknown;

const TAKES_PREDICATE = /^waitFor(URL|Request|Response|Event|Navigation)$/;

export function prepareArguments(method: string, given: readonly unknown[]): unknown[] {
  const args = given.map(rawArgument);
  if (args.some((argument) => argument instanceof Promise)) {
    throw new SuiteError(`an argument of ${method} is a promise`, "await it");
  }
  const [label, code] = args;
  const labelled = typeof label === "string" && (typeof code === "string" || typeof code === "function");
  if (method === "evaluate" && labelled) return args.slice(1);
  if (!TAKES_PREDICATE.test(method)) return args;
  return args.map((argument) => {
    const { predicate } = (argument ?? {}) as { predicate?: unknown };
    if (typeof predicate === "function")
      return { ...(argument as object), predicate: unwrapping(predicate as Predicate) };
    return typeof argument === "function" ? unwrapping(argument as Predicate) : argument;
  });
}

/** A predicate that returns a wrapped `false` means false, though every wrapper is truthy. */
export function unwrapping(predicate: Predicate): Predicate {
  return (...args) => {
    const result = predicate(...args);
    return result instanceof Promise ? result.then(unwrapDeep) : unwrapDeep(result);
  };
}

export function recordArguments(args: readonly unknown[]): JsonValue[] {
  const shown = args.map(unwrapDeep);
  while (shown.length > 0 && shown.at(-1) === undefined) shown.pop();
  return recordItems(shown.map((argument) => printable(argument, 0)));
}

function printable(value: unknown, depth: number): unknown {
  if (targetOf(value) || value instanceof RegExp || typeof value === "function") return String(value);
  if (typeof value !== "object" || value === null) return value;
  if (ArrayBuffer.isView(value)) return `(${value.byteLength} bytes)`;
  if (depth > 3) return "...";
  if (Array.isArray(value)) return value.slice(0, 100).map((item) => printable(item, depth + 1));
  if (Object.getPrototypeOf(value) !== Object.prototype) return inspect(value, { depth: 0 });
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, printable(item, depth + 1)]));
}
