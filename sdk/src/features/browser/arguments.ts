/** The arguments of a call, as Playwright takes them and as the timeline shows them. */

import { inspect, types } from "node:util";
import { unwrapDeep } from "../../core/provenance/unwrap";
import { SuiteError } from "../../core/source/problem";
import { recordItems } from "../../core/timeline/payload";
import type { JsonValue } from "../../core/wire";
import { asPageFunction, functionSource } from "./function-source";
import { rawArgument, targetOf } from "./target";

type Predicate = (...args: unknown[]) => unknown;

const TAKES_CALLBACK = /^(waitFor(Request|Response)|expose(Function|Binding))$/;
const TAKES_URL_PREDICATE = /^(waitForURL|route|unroute|routeWebSocket)$/;
const TAKES_URL_OPTION = /^(waitForNavigation|frame)$/;
const TAKES_PAGE_FUNCTION = /^(evaluate(All|Handle)?|waitForFunction|addInitScript|\$\$?eval)$/;

/** `testEnd` is aborted when the running test ends. */
export function prepareArguments(method: string, given: readonly unknown[], testEnd: AbortSignal): unknown[] {
  const args = given.map(rawArgument);
  if (args.some((argument) => argument instanceof Promise)) {
    throw new SuiteError(`an argument of ${method} is a promise`, "await it");
  }
  if (TAKES_PAGE_FUNCTION.test(method)) return withPageFunction(method, args);
  const [first, ...rest] = args;
  if (TAKES_URL_PREDICATE.test(method) && isFunction(first)) return [urlPredicate(first), ...rest];
  const { url } = (first ?? {}) as { url?: unknown };
  if (TAKES_URL_OPTION.test(method) && isFunction(url))
    return [{ ...(first as object), url: urlPredicate(url) }];
  if (method === "waitForEvent") return [first, eventOptions(rest[0], testEnd)];
  if (TAKES_CALLBACK.test(method))
    return args.map((argument) => (isFunction(argument) ? unwrapping(argument) : argument));
  return args;
}

function isFunction(value: unknown): value is Predicate {
  return typeof value === "function";
}

function withPageFunction(method: string, args: unknown[]): unknown[] {
  const [label, code] = args;
  const labelled =
    method === "evaluate" && typeof label === "string" && (typeof code === "string" || isFunction(code));
  if (labelled && typeof code === "string" && functionSource(label) && !functionSource(code)) {
    throw new SuiteError(
      "the first of two strings is the label of evaluate, but this one is a function",
      `write evaluate("what it does", fn, arg), with a label that is not code`,
    );
  }
  const rest = labelled ? args.slice(1) : args;
  const place = method.startsWith("$") ? 1 : 0;
  return rest.map((argument, index) => (index === place ? asPageFunction(argument) : argument));
}

/** A wait that lost a race must not go on listening, or it would take a child's dialog. */
function eventOptions(given: unknown, testEnd: AbortSignal): object {
  const options = (isFunction(given) ? { predicate: given } : (given ?? {})) as {
    predicate?: unknown;
    signal?: AbortSignal;
  };
  const { predicate, signal } = options;
  return {
    ...options,
    predicate: isFunction(predicate) ? unwrapping(predicate) : predicate,
    signal: signal ? AbortSignal.any([signal, testEnd]) : testEnd,
  };
}

/** A predicate that returns a wrapped `false` means false, though every wrapper is truthy. */
function unwrapping(predicate: Predicate): Predicate {
  return (...args) => {
    const result = predicate(...args);
    return result instanceof Promise ? result.then(unwrapDeep) : unwrapDeep(result);
  };
}

/** `unroute` finds a route by its predicate, so each has one stand-in. */
const urlPredicates = new WeakMap<Predicate, Predicate>();

/** Playwright doesn't await a predicate of a URL, and every promise is truthy. */
export function urlPredicate(predicate: Predicate): Predicate {
  const refuse = (): never => {
    throw new SuiteError("a predicate of a URL can't be async", "return a boolean, or wait with ctx.poll");
  };
  if (types.isAsyncFunction(predicate)) refuse();
  const standIn =
    urlPredicates.get(predicate) ??
    ((url: unknown): unknown => {
      const result = unwrapDeep(predicate(url));
      return isFunction((result as { then?: unknown } | null | undefined)?.then) ? refuse() : result;
    });
  urlPredicates.set(predicate, standIn);
  return standIn;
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
