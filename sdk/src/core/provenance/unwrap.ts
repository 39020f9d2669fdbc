/** Removes wrappers, wherever they are in a value. */

import { handles, linkOf } from "./link";

/** Removes only the value's own wrapper. */
export function unwrapShallow(value: unknown): unknown {
  const link = linkOf(value);
  return link ? link.raw : value;
}

/** What the value is to code that knows neither wrappers nor handles. */
export function plain(value: unknown): unknown {
  if (typeof value !== "object" && typeof value !== "function") return value;
  const raw = unwrapShallow(value);
  return handles.get(raw as object)?.() ?? raw;
}

/** Copies only the containers that hold a wrapper, so that all else keeps its identity. */
export function unwrapDeep(value: unknown): unknown {
  return copyUnwrapped(value, new Map());
}

function copyUnwrapped(wrapped: unknown, copies: Map<object, unknown>): unknown {
  const value = unwrapShallow(wrapped);
  if (!isContainer(value)) return value;
  if (copies.has(value)) return copies.get(value);
  if (!holdsWrapper(value)) return value;
  const inner = (item: unknown): unknown => copyUnwrapped(item, copies);
  if (value instanceof Map) {
    const copy = new Map();
    copies.set(value, copy);
    for (const [key, item] of value) copy.set(inner(key), inner(item));
    return copy;
  }
  if (value instanceof Set) {
    const copy = new Set();
    copies.set(value, copy);
    for (const item of value) copy.add(inner(item));
    return copy;
  }
  const copy = Array.isArray(value) ? new Array(value.length) : Object.create(Object.getPrototypeOf(value));
  copies.set(value, copy);
  for (const [key, descriptor] of Object.entries(Object.getOwnPropertyDescriptors(value))) {
    if ("value" in descriptor) descriptor.value = inner(descriptor.value);
    Object.defineProperty(copy, key, descriptor);
  }
  return copy;
}

function holdsWrapper(root: object): boolean {
  const seen = new Set<object>([root]);
  for (const container of seen) {
    for (const item of members(container)) {
      if (linkOf(item)) return true;
      if (isContainer(item)) seen.add(item);
    }
  }
  return false;
}

/** Getters are left alone: reading one could have effects. */
function members(container: object): Iterable<unknown> {
  if (container instanceof Map) return [...container.keys(), ...container.values()];
  if (container instanceof Set || Array.isArray(container)) return container;
  return Object.keys(container).map((key) => Object.getOwnPropertyDescriptor(container, key)?.value);
}

function isContainer(value: unknown): value is object {
  if (typeof value !== "object" || value === null) return false;
  if (Array.isArray(value) || value instanceof Map || value instanceof Set) return true;
  return Object.prototype.toString.call(value) === "[object Object]";
}
