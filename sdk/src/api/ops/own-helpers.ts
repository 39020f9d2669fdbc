/**
 * `ctx.svc.<key>`, where the suite wrote the helpers: each call is a row of the timeline, and its
 * result is wrapped. They may be anything, such as a package's client, so all else stays as it is.
 */

import { inspect } from "node:util";
import { type AnyFunction, isObject, isPlainObject } from "../../core/objects";
import { acceptingWrapped, authorOf } from "../../core/provenance/functions";
import { handles, isHandle, linkOf, type Origin } from "../../core/provenance/link";
import { plain, unwrapDeep } from "../../core/provenance/unwrap";
import { isOrdinaryPromise, mapPromise } from "../../core/timeline/awaiting";
import { formatInline } from "../../core/timeline/format";
import { TEXT_LIMIT } from "../../core/timeline/payload";
import { invoke } from "../../core/wrapping/invoke";
import { wrap } from "../../core/wrapping/wrap";
import { selfRecording } from "../define/setups";
import { HelperUse } from "./helper-use";

type Then = (fulfilled?: (value: unknown) => unknown, rejected?: (error: unknown) => unknown) => unknown;

export function recordHelpers(service: string, made: unknown): unknown {
  return isOpenToRecord(made) ? recording(service, made, []) : made;
}

function isOpenToRecord(value: unknown): value is object {
  if (!isObject(value) && typeof value !== "function") return false;
  return !selfRecording.has(value) && !isHandle(value) && !linkOf(value);
}

/** Stands for `real`, which `path` leads to. Comparisons and packages see `real` itself. */
function recording(service: string, real: object, path: string[]): object {
  const standIns = new WeakMap<object, object>();
  const get = (_: object, key: string | symbol): unknown => {
    const read = (): unknown => Reflect.get(real, key);
    if (typeof key === "symbol") return bound(read(), real);
    // Such as `constructor`, `toString` and a function's `bind`.
    const isCommon = key in (typeof real === "function" ? Function.prototype : Object.prototype);
    if (isCommon && (key === "constructor" || !Object.hasOwn(real, key))) return read();
    const inner = [...path, key];
    const value = isOwnGetter(real, key) ? use(service, inner, [], read, holdsHelpers) : read();
    if (!isOpenToRecord(value) || !holdsHelpers(value)) return value;
    if (!standIns.has(value)) standIns.set(value, recording(service, value, inner));
    return standIns.get(value);
  };
  const apply = (_: object, self: unknown, args: unknown[]): unknown =>
    use(service, path, args, () => invoke(real, plain(self), args.map(givenBack)));
  // A proxy must agree with a frozen target, so `real` isn't the target.
  // A bound class can be called and constructed, and has no fixed members.
  const shell = typeof real === "function" ? Object.bind(null) : {};
  Object.defineProperty(shell, inspect.custom, { value: () => real, configurable: true });
  const standIn = new Proxy(shell, {
    get,
    apply,
    construct: (_, args) => Reflect.construct(real as AnyFunction, args),
    set: (_, key, value) => Reflect.set(real, key, value),
    has: (_, key) => key in real,
    deleteProperty: (_, key) => Reflect.deleteProperty(real, key),
    ownKeys: () => Reflect.ownKeys(real),
    getPrototypeOf: () => Object.getPrototypeOf(real),
    getOwnPropertyDescriptor(target, key) {
      const own = Reflect.getOwnPropertyDescriptor(real, key);
      return own && { enumerable: own.enumerable, configurable: true, get: () => get(target, key) };
    },
  });
  handles.set(standIn, () => real);
  return acceptingWrapped(standIn);
}

/** A helper gets back the very object that one gave, whose private members it may read. */
function givenBack(argument: unknown): unknown {
  const link = linkOf(argument);
  return link?.origin?.isWritable && isObject(link.raw) ? link.raw : argument;
}

/** A method must find its object's private members. */
function bound(member: unknown, owner: object): unknown {
  return typeof member === "function" ? member.bind(owner) : member;
}

/** A package's getters are how its objects are built, and no helpers. */
function isOwnGetter(object: object | null, key: string): boolean {
  if (object === null) return false;
  const own = Object.getOwnPropertyDescriptor(object, key);
  if (!own) return isOwnGetter(Object.getPrototypeOf(object), key);
  return own.get !== undefined && authorOf(own.get) === "project";
}

/** A function, an object of a class of the project, or an object that leads to one of those. */
function holdsHelpers(value: unknown, seen = new Set<unknown>()): boolean {
  if (typeof value === "function") return true;
  if (!isObject(value) || seen.has(value) || linkOf(value)) return false;
  if (isHandle(value) || selfRecording.has(value)) return seen.size === 0;
  if (!isPlainObject(value)) return isProjects(value);
  seen.add(value);
  const members = Object.values(Object.getOwnPropertyDescriptors(value));
  return members.some((member) => member.get !== undefined || holdsHelpers(member.value, seen));
}

function isProjects({ constructor: type }: object): boolean {
  return typeof type === "function" && authorOf(type as AnyFunction) === "project";
}

/** A result for which `staysPlain` holds is not wrapped. */
function use(
  service: string,
  path: string[],
  args: unknown[],
  work: () => unknown,
  staysPlain?: (value: unknown) => boolean,
): unknown {
  const use = new HelperUse(service, path.join(".") || "call", args.map(unwrapDeep));
  const origin: Origin = {
    get seq() {
      return use.entry.seq;
    },
    isWritable: true,
  };
  const succeed = (value: unknown): unknown => {
    use.succeed(value === undefined ? null : describe(value));
    // What an op gave keeps its link to that op.
    return linkOf(value) || isLive(value) || staysPlain?.(value) ? value : wrap(value, origin);
  };
  const fail = (error: unknown): never => use.fail(error);
  const result = use.run(work);
  if (!isObject(result) || isHandle(result) || typeof result.then !== "function") return succeed(result);
  // Only the helper's ops must be awaited: it may well start something that runs on.
  if (isOrdinaryPromise(result)) return mapPromise(result, succeed, fail);
  use.succeed(null);
  return whenAwaited(result, succeed, fail);
}

/** A package's query runs only once it is awaited, and may be refined until then. */
function whenAwaited(
  query: object,
  succeed: (value: unknown) => unknown,
  fail: (error: unknown) => never,
): object {
  const then: Then = (fulfilled, rejected) =>
    Promise.resolve((query as { then: Then }).then(succeed, fail)).then(fulfilled, rejected);
  const standIn = new Proxy(query, {
    get: (_, key) => (key === "then" ? then : bound(Reflect.get(query, key), query)),
  });
  handles.set(standIn, () => query);
  return standIn;
}

/** Such as a socket, a stream or a client. It is no data to assert on, and may hold a login. */
function isLive(value: unknown): boolean {
  if (!isObject(value) || linkOf(value)) return false;
  if (isHandle(value) || selfRecording.has(value)) return true;
  return value instanceof EventTarget || Symbol.asyncIterator in value || typeof value.on === "function";
}

function describe(value: unknown): string {
  if (isLive(value) && !isHandle(value)) return `(${(value as object).constructor?.name ?? "object"})`;
  return formatInline(unwrapDeep(value), TEXT_LIMIT);
}
