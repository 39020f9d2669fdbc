/** Stands in for a receiver or a function, up to the call that rewrite/calls.ts found. */

import type { AnyFunction } from "../objects";
import { isHandle, linkOf } from "../provenance/link";
import { invoke, takesWrapped } from "./invoke";
import { wrap } from "./wrap";

const CALLABLE = (): void => {};

/** `steps` counts the reads and calls that follow, of which the last is a call. */
export function through(steps: number, value: unknown): unknown {
  if (steps > 1) return follow(steps, value, undefined);
  if (typeof value !== "function" || takesWrapped(value as AnyFunction)) return value;
  return function (this: unknown, ...args: unknown[]): unknown {
    return invoke(value, this, args);
  };
}

/** What can't be read or called is given as it is, so that `?.` and the engine's errors work. */
function follow(steps: number, value: unknown, owner: unknown): unknown {
  if (steps === 0 || value === null || value === undefined) return value;
  if (steps === 1)
    return typeof value === "function" ? (...args: unknown[]) => call(value, owner, args) : value;
  return new Proxy(CALLABLE, {
    get: (_, key) => follow(steps - 1, read(value, key), value),
    apply: (_, __, args) => follow(steps - 1, call(value, owner, args), undefined),
  });
}

function call(code: unknown, owner: unknown, args: unknown[]): unknown {
  const isOurs = linkOf(owner) !== undefined || isHandle(owner);
  return isOurs ? Reflect.apply(code as AnyFunction, owner, args) : invoke(code, owner, args);
}

/** A value that comes back from a package or a `Set` is plain, though its type says that it is wrapped. */
function read(owner: NonNullable<unknown>, key: string | symbol): unknown {
  const member = (owner as Record<typeof key, unknown>)[key];
  if (member !== undefined) return member;
  if (key === "unwrap") return () => owner;
  if (key !== "transform") return undefined;
  return (label: string, map: () => unknown) => wrap<unknown>(owner, null).transform(label, map);
}
