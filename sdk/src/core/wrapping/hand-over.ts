/** Makes a value fit for code that knows nothing of wrappers: a package's, or the runtime's. */

import { types } from "node:util";
import { type AnyFunction, isPlainObject } from "../objects";
import { authorOf } from "../provenance/functions";
import { isHandle, register } from "../provenance/link";
import { plain } from "../provenance/unwrap";
import { SuiteError } from "../source/problem";
import { isOrdinaryPromise, mapPromise } from "../timeline/awaiting";

/** One for each function or promise, so that `off` finds the listener that `on` was given. */
const standIns = new WeakMap<object, unknown>();

/**
 * Wrappers within the value are replaced where they are. A copy would not be the object that was
 * passed, which its receiver may compare, change or keep.
 */
export function handOver(given: unknown): unknown {
  const value = opened(given);
  if (typeof value === "function") return callback(value as AnyFunction);
  if (typeof value !== "object" || value === null) return value;
  if (isOrdinaryPromise(value)) return promised(value);
  const containers = new Set([value]);
  for (const container of containers) {
    const isOurs = isCollection(container) || isPlainObject(container) || isProjects(container);
    replaceMembers(container, (member) => {
      const item = opened(member);
      if (typeof item === "function") return isOurs ? callback(item as AnyFunction) : member;
      // A package's own objects, such as a page, may lead to all that it has.
      if (isOurs && typeof item === "object" && item !== null) containers.add(item);
      return item;
    });
  }
  return value;
}

/** For a promise that such code made. It is given back as it is. */
export function noteHandedBack(value: unknown): void {
  if (value instanceof Promise) standIns.set(value, value);
}

function opened(given: unknown): unknown {
  const value = plain(given);
  if (!isHandle(value)) return value;
  throw new SuiteError("a package is given a browser that has not started yet", "write await ctx.browser()");
}

function isCollection(value: object): boolean {
  return Array.isArray(value) || value instanceof Map || value instanceof Set;
}

function isProjects(instance: object): boolean {
  const type = Object.getOwnPropertyDescriptor(Object.getPrototypeOf(instance), "constructor")?.value;
  return typeof type === "function" && authorOf(type) === "project";
}

/** Getters are left alone: reading one could have effects. Keys are plain already. */
export function replaceMembers(container: object, replace: (member: unknown) => unknown): void {
  if (ArrayBuffer.isView(container) || types.isModuleNamespaceObject(container)) return;
  if (container instanceof Set) container.forEach(replace);
  const put = (key: unknown, member: unknown): void => {
    if (member === null || (typeof member !== "object" && typeof member !== "function")) return;
    const value = replace(member);
    if (value === member) return;
    if (container instanceof Map) container.set(key, value);
    else if (!Reflect.defineProperty(container, key as string, { value }) && typeof member === "object") {
      const help = "call .unwrap() on the value before you store it";
      throw new SuiteError(`a package is given a wrapped value in the read-only member "${key}"`, help);
    }
  };
  if (container instanceof Map || Array.isArray(container)) {
    for (const [key, member] of container.entries()) put(key, member);
  } else {
    for (const key of Object.keys(container))
      put(key, Object.getOwnPropertyDescriptor(container, key)?.value);
  }
}

/** A function of the project gives plain results to such code. A class must stay the very same. */
function callback(code: AnyFunction): unknown {
  if (authorOf(code) !== "project" || isClass(code)) return code;
  if (!standIns.has(code)) {
    const standIn = new Proxy(code, { apply: (_, self, args) => handOver(Reflect.apply(code, self, args)) });
    standIns.set(code, register(standIn, { raw: code, origin: null, path: [] }));
  }
  return standIns.get(code);
}

function isClass(code: AnyFunction): boolean {
  const prototype = Object.getOwnPropertyDescriptor(code, "prototype");
  return prototype !== undefined && (!prototype.writable || /^[A-Z]/.test(code.name));
}

function promised(promise: Promise<unknown>): unknown {
  if (standIns.has(promise)) return standIns.get(promise);
  const status = Bun.peek.status(promise);
  const isFit = (value: unknown): boolean => Object.is(handOver(value), value);
  if (status === "rejected" || (status === "fulfilled" && isFit(Bun.peek(promise)))) return promise;
  const standIn = mapPromise(promise, handOver);
  standIns.set(promise, standIn).set(standIn, standIn);
  return standIn;
}
