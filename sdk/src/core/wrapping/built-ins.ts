/**
 * The language's own functions. Most look only at their arguments, not into them, and some just store
 * or pass on a value, whose link to its op is worth keeping.
 */

import { types } from "node:util";
import type { AnyFunction } from "../objects";
import { acceptingWrapped, authorOf } from "../provenance/functions";
import { plain } from "../provenance/unwrap";
import { SuiteError } from "../source/problem";
import { handOver, replaceMembers } from "./hand-over";

/** Gives the arguments that the function is to get. */
type Adapter = (args: unknown[]) => unknown[];

const kept: Adapter = (args) => args;
const unwrapped: Adapter = (args) => args.map(plain);
const keyed: Adapter = ([key, ...rest]) => [plain(key), ...rest];

/** For `map(Boolean)` or `then(assert.ok)`. Only the item is looked into, not the array behind it. */
function mapper(code: unknown): unknown {
  if (typeof code !== "function" || authorOf(code as AnyFunction) !== "other") return code;
  return function (this: unknown, ...args: unknown[]): unknown {
    return code.apply(
      this,
      args.map((argument, index) => (index === 0 ? handOver(argument) : plain(argument))),
    );
  };
}

export const mapping: Adapter = (args) => args.map(mapper);

export function refuseAsyncPredicate(name: string): never {
  const help = "a promise always counts as true: await the answers first, as with Promise.all";
  throw new SuiteError(`the callback of ${name} gives a promise, which ${name} would not wait for`, help);
}

function judging(name: string): Adapter {
  return (args) =>
    args.map((argument) => {
      if (typeof argument !== "function") return plain(argument);
      if (types.isAsyncFunction(argument)) refuseAsyncPredicate(name);
      const judge = mapper(argument) as AnyFunction;
      return function (this: unknown, ...items: never[]): unknown {
        return plain(judge.apply(this, items));
      };
    });
}

function filling(fill: (item: unknown) => unknown): Adapter {
  return ([given]) => {
    const items = plain(given) as Iterable<unknown> | undefined;
    return [items?.[Symbol.iterator] ? Array.from(items, fill) : items];
  };
}

/** Nothing in it can be replaced later. */
const freezing: Adapter = ([given]) => {
  const value = plain(given);
  if (typeof value === "object" && value !== null && !Object.isFrozen(value)) replaceMembers(value, plain);
  return [value];
};

/** What a promise is resolved with goes back to the code that awaits it. */
const executing: Adapter = ([executor]) => [
  typeof executor === "function"
    ? (...settle: object[]) => executor(...settle.map(acceptingWrapped))
    : executor,
];

function adapterFor(name: string): Adapter {
  if (/^(filter|find(Last)?(Index)?|some|every|groupBy|stringify)$/.test(name)) return judging(name);
  if (/^(map|flatMap|forEach|reduce(Right)?|sort|toSorted|from(Async)?|try)$/.test(name)) return mapping;
  if (/^(push|unshift|splice|toSpliced|concat|fill|with|of|assign|entries|values)$/.test(name)) return kept;
  return name === "freeze" ? freezing : unwrapped;
}

function list(): Map<unknown, Adapter> {
  const all = new Map<unknown, Adapter>();
  const add = (owner: object, choose: (name: string) => Adapter): void => {
    for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(owner)))
      if (typeof value === "function") all.set(value, choose(name));
  };
  const typedArray = Object.getPrototypeOf(Uint8Array);
  for (const type of [Object, Array, typedArray, Iterator, String, Number, Boolean, RegExp, Date]) {
    for (const owner of [type, type.prototype]) add(owner, adapterFor);
  }
  for (const owner of [Math, JSON, Reflect, Map, Set.prototype, WeakSet.prototype]) add(owner, adapterFor);
  for (const owner of [Map.prototype, WeakMap.prototype])
    add(owner, (name) => (name === "forEach" ? mapping : keyed));
  add(Promise, (name) => (name === "try" ? mapping : kept));
  add(console, (name) => (name === "assert" ? unwrapped : kept));

  const entry = (pair: unknown): unknown => (Array.isArray(pair) ? [plain(pair[0]), pair[1]] : pair);
  for (const type of [Set, WeakSet]) all.set(type, filling(plain));
  for (const type of [Map, WeakMap]) all.set(type, filling(entry));
  for (const type of [Proxy, Error, TypeError, RangeError]) all.set(type, kept);
  return all.set(Promise, executing);
}

let adapters: Map<unknown, Adapter> | undefined;

/** Undefined for any other function. */
export function builtInAdapter(code: unknown): Adapter | undefined {
  // The harness replaces a few of them as it starts.
  adapters ??= list();
  return adapters.get(code);
}

export function keepsWrapped(code: unknown): boolean {
  return builtInAdapter(code) === kept;
}
