/** `ctx.fakes.<key>`: each use of a helper is an op, and its result is wrapped. */

import { inspect } from "node:util";
import { HelperUse } from "../../api/ops/helper-use";
import { unwrapDeep } from "../../core/provenance/unwrap";
import { describeValue } from "../../core/source/input";
import { SuiteError } from "../../core/source/problem";
import { mustAwait } from "../../core/timeline/awaiting";
import type { Location } from "../../core/wire";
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
  const use = new HelperUse(key, name, args);
  const succeed = (value: unknown): unknown => {
    use.succeed(value === undefined ? null : inspect(value, { depth: 6 }));
    return wrap(value, use.entry);
  };
  const result = use.run(work);
  if (!(result instanceof Promise)) return succeed(result);
  const settled = result.then(succeed, (error) => use.fail(error));
  return mustAwait(`ctx.fakes.${key}.${name}`, settled, use.entry);
}
