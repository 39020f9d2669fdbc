/** Wraps an op's result, so that an assertion on any part of it can name the op. */

import { inspect } from "node:util";
import {
  extend,
  isHandle,
  type Link,
  linkOf,
  type Origin,
  register,
  setNote,
  takeLink,
} from "../provenance/link";
import type { Provenanced, Wrapped } from "../provenance/types";
import { unwrapDeep, unwrapShallow } from "../provenance/unwrap";
import { abandonable, mustAwait } from "../timeline/awaiting";
import { refuseAsyncPredicate } from "./built-ins";
import { invoke } from "./invoke";

type Method = (...args: unknown[]) => unknown;

const LINKED_ARRAY_METHODS = new Set([
  "find",
  "findLast",
  "at",
  "map",
  "filter",
  "slice",
  "flat",
  "flatMap",
  "concat",
  "includes",
  "indexOf",
  "lastIndexOf",
  "findIndex",
  "findLastIndex",
  "some",
  "every",
]);
const RESPONSE_CARRIERS = new Set(["status", "ok", "statusText", "url", "redirected", "type"]);

export function wrap<T>(value: T, origin: Origin | null, path: readonly string[] = []): Wrapped<T> {
  return wrapLink({ raw: value, origin, path }) as Wrapped<T>;
}

function wrapLink(given: Link): unknown {
  const link = { ...given, raw: unwrapShallow(given.raw) };
  const { raw } = link;
  if (raw === null || raw === undefined) {
    setNote(link);
    return raw;
  }
  if (typeof raw === "function" || isHandle(raw)) return raw;
  return register(typeof raw === "object" ? view(raw, link) : new ValueCarrier(link), link);
}

/** Reads `path` null-safely, and keeps the link even to a null. The result is only for `expect`. */
export function field(
  value: Provenanced | null | undefined,
  ...path: readonly (string | number)[]
): Provenanced {
  const start = takeLink(value) ?? { raw: value, origin: null, path: [] };
  const raw = path.reduce<unknown>(
    (parent, key) => unwrapShallow((parent as Record<string, unknown> | null | undefined)?.[key]),
    start.raw,
  );
  const link = extend(start, raw, ...path.map(String));
  return register(new ValueCarrier(link), link) as unknown as Provenanced;
}

class ValueCarrier {
  readonly #link: Link;

  constructor(link: Link) {
    this.#link = link;
  }

  static {
    // It has the members of its value. Were `text.length` undefined, `toBeFalsy` would pass on any string.
    const membersOfValue: ProxyHandler<object> = {
      get(base, key, carrier) {
        const link = linkOf(carrier);
        if (link?.raw === null || link?.raw === undefined) return Reflect.get(base, key, carrier);
        const member = Object(link.raw)[key];
        if (typeof key === "string" && /^\d+$/.test(key)) return wrapLink(extend(link, member, key));
        return typeof member === "function" ? method(link.raw, link, key, member) : member;
      },
    };
    Object.setPrototypeOf(ValueCarrier.prototype, new Proxy({}, membersOfValue));
    Reflect.deleteProperty(ValueCarrier.prototype, "constructor");
  }

  unwrap(): unknown {
    return this.#link.raw;
  }

  transform(label: string, map: Method): unknown {
    return transform(this.#link, label, map);
  }

  valueOf(): unknown {
    return this.#link.raw;
  }

  toString(radix?: number): string {
    const { raw } = this.#link;
    return typeof raw === "number" || typeof raw === "bigint" ? raw.toString(radix) : String(raw);
  }

  toJSON(): unknown {
    return this.#link.raw;
  }

  [Symbol.toPrimitive](): unknown {
    return this.#link.raw;
  }

  [inspect.custom](): string {
    return inspect(this.#link.raw);
  }
}

function transform(link: Link, label: string, map: Method): unknown {
  if (typeof label !== "string" || typeof map !== "function") {
    throw new TypeError("transform takes a label, then a function");
  }
  const linked = (raw: unknown): unknown => wrapLink(extend(link, raw, `<${label}>`));
  const result = map(unwrapDeep(link.raw));
  return result instanceof Promise ? mustAwait(`transform("${label}")`, result.then(linked)) : linked(result);
}

function view(raw: object, link: Link): object {
  const refuse = (): never => {
    throw new TypeError("a wrapped value is read-only: call .unwrap() to get one that you can change");
  };
  // A proxy must agree with a frozen target, so a stand-in is the target. Consoles print it.
  const standIn = Object.defineProperty(Array.isArray(raw) ? [] : {}, inspect.custom, {
    value: () => raw,
    configurable: true,
  });
  return new Proxy(standIn, {
    get: (_, key) => read(raw, link, key),
    has: (_, key) => key in raw,
    ownKeys: () => Reflect.ownKeys(raw),
    getPrototypeOf: () => Object.getPrototypeOf(raw),
    getOwnPropertyDescriptor(_, key) {
      const own = Reflect.getOwnPropertyDescriptor(raw, key);
      if (Array.isArray(raw) && key === "length") return { ...own, writable: true };
      return own && { enumerable: own.enumerable, configurable: true, get: () => read(raw, link, key) };
    },
    set: (_, key, value) => (link.origin?.isWritable ? Reflect.set(raw, key, value) : refuse()),
    defineProperty: refuse,
    deleteProperty: (_, key) => (link.origin?.isWritable ? Reflect.deleteProperty(raw, key) : refuse()),
    setPrototypeOf: refuse,
    preventExtensions: refuse,
  });
}

function read(raw: object, link: Link, key: string | symbol): unknown {
  if (!(key in raw)) {
    if (key === "unwrap") return () => unwrapDeep(raw);
    if (key === "transform") return (label: string, map: Method) => transform(link, label, map);
    // The language itself asks for these, and must not leave a note.
    if (key === "then" || key === "toJSON") return undefined;
  }
  const value: unknown = Reflect.get(raw, key, raw);
  if (typeof value === "function") return method(raw, link, key, value as Method);
  // A helper's result may hold those of ops, which keep their links.
  if (linkOf(value)) return value;
  const staysRaw =
    typeof key === "symbol" ||
    (Array.isArray(raw) && key === "length") ||
    (raw instanceof Response && !RESPONSE_CARRIERS.has(key));
  return staysRaw ? value : wrapLink(extend(link, value, key));
}

function method(raw: object, link: Link, key: string | symbol, original: Method): unknown {
  if (key === "then") return undefined;
  if (key === "constructor") return original;
  if (Array.isArray(raw) && typeof key === "string" && LINKED_ARRAY_METHODS.has(key)) {
    return (...given: unknown[]) => {
      const args = given.map((argument) => rawArgument(argument, key));
      return wrapLink(extend(link, original.apply(raw, args), `<${key}>`));
    };
  }
  if (raw instanceof Response) {
    if (key === "clone") return () => wrapLink(extend(link, raw.clone()));
    if (key === "text" || key === "json")
      return () => abandonable(mustAwait(`${key}()`, readBody(raw, link, key)));
  }
  // It keeps its own members, and a class can still be constructed.
  if (link.origin?.isWritable)
    return new Proxy(original, { apply: (_, __, args) => invoke(original, raw, args) });
  return (...args: unknown[]) => invoke(original, raw, args);
}

/** A predicate that returns a wrapped `false` means false, though every wrapper is truthy. */
function rawArgument(argument: unknown, method: string): unknown {
  if (typeof argument !== "function") return unwrapDeep(argument);
  return function (this: unknown, ...args: unknown[]): unknown {
    const result = argument.apply(this, args);
    if (result instanceof Promise && !/^(map|flatMap)$/.test(method)) refuseAsyncPredicate(method);
    return unwrapDeep(result);
  };
}

async function readBody(response: Response, link: Link, as: "text" | "json"): Promise<unknown> {
  const text = await response.text();
  return wrapLink(extend(link, as === "text" ? text : parseBody(response, text), "body"));
}

function parseBody(response: Response, text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (cause) {
    const body = text === "" ? "it is empty" : `it begins ${JSON.stringify(text.slice(0, 200))}`;
    throw new SyntaxError(`the body of the ${response.status} from ${response.url} is not JSON: ${body}`, {
      cause,
    });
  }
}
