/** `ctx.fakes.<key>`: each use of a helper is an op, and its result is wrapped. */

import { inspect } from "node:util";
import { setNote } from "../../core/provenance/link";
import { unwrapDeep } from "../../core/provenance/unwrap";
import { describeValue } from "../../core/source/input";
import { SuiteError } from "../../core/source/problem";
import { mustAwait } from "../../core/timeline/awaiting";
import { type DetailOf, errorMessage, TimelineEntry } from "../../core/timeline/entry";
import { recordItems, recordText, shorten } from "../../core/timeline/payload";
import type { JsonValue, Location } from "../../core/wire";
import { wrap } from "../../core/wrapping/wrap";

export function wrapHelpers(key: string, made: unknown, location: Location | null): object {
  if (typeof made !== "object" || made === null || made instanceof Promise) {
    const message = `fake "${key}": "helpers" must return an object, but returned ${describeValue(made)}`;
    throw new SuiteError(message, "write it as `helpers: ({ state }) => ({ ... })`", location);
  }
  const wrapped = {};
  for (const [name, { value }] of members(made)) {
    const method = (...given: unknown[]): unknown => {
      const args = given.map(unwrapDeep);
      return use(key, name, args, () => value.apply(made, args));
    };
    const get =
      typeof value === "function" ? () => method : () => use(key, name, [], () => Reflect.get(made, name));
    Object.defineProperty(wrapped, name, { get, enumerable: true, configurable: true });
  }
  return wrapped;
}

/** With those of its class, if it has one. An object's own come last. */
function members(object: object | null): [string, PropertyDescriptor][] {
  if (object === null || object === Object.prototype) return [];
  const own = Object.entries(Object.getOwnPropertyDescriptors(object));
  return [...members(Object.getPrototypeOf(object)), ...own.filter(([name]) => name !== "constructor")];
}

function use(key: string, name: string, args: unknown[], work: () => unknown): unknown {
  setNote(undefined);
  const detail: DetailOf<"helper"> = {
    kind: "helper",
    service: key,
    name,
    args: recordArguments(args),
    value: null,
  };
  const entry = new TimelineEntry(detail);
  entry.publish();
  const succeed = (value: unknown): unknown => {
    if (value !== undefined) detail.value = recordText(inspect(value, { depth: 6 }));
    entry.end();
    return wrap(value, entry);
  };
  const fail = (error: unknown): never => {
    entry.end(shorten(errorMessage(error)));
    throw error;
  };
  let result: unknown;
  try {
    result = entry.enclose(work);
  } catch (error) {
    fail(error);
  }
  if (!(result instanceof Promise)) return succeed(result);
  return mustAwait(`ctx.fakes.${key}.${name}`, result.then(succeed, fail), entry);
}

function recordArguments(args: unknown[]): JsonValue[] {
  try {
    return recordItems(args);
  } catch {
    // A value that refers to itself has no JSON.
    return recordItems(args.map((argument) => inspect(argument)));
  }
}
