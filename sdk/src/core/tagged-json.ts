/** JSON for what passes between a test on the host and its fork. docs/api.md lists the tags. */

import type { JsonValue } from "./wire";

const READERS: Record<string, (content: never) => unknown> = {
  $date: (text: string) => new Date(text),
  $bigint: (text: string) => BigInt(text),
  $number: (text: string) => Number(text),
  $bytes: (text: string) => Buffer.from(text, "base64"),
  $regexp: ([source, flags]: [string, string]) => new RegExp(source, flags),
  $template: (pieces: string[]) => Object.assign([...pieces], { raw: pieces }),
  $undefined: () => undefined,
  $object: (entries: [string, JsonValue][]) =>
    Object.fromEntries(entries.map(([key, value]) => [key, fromTagged(value)])),
};

export function toTagged(value: unknown): JsonValue {
  if (value === undefined) return { $undefined: null };
  if (typeof value === "bigint") return { $bigint: String(value) };
  if (typeof value === "number" && !Number.isFinite(value)) return { $number: String(value) };
  if (typeof value === "function" || typeof value === "symbol" || value instanceof Promise) {
    const kind = value instanceof Promise ? "promise" : typeof value;
    throw new TypeError(`a ${kind} can't pass between the host and a fork: use plain values`);
  }
  if (typeof value !== "object" || value === null) return value as JsonValue;
  if (value instanceof Date) return { $date: value.toJSON() ?? "invalid" };
  if (value instanceof RegExp) return { $regexp: [value.source, value.flags] };
  if (value instanceof URL) return value.href;
  if (value instanceof ArrayBuffer) return toTagged(new Uint8Array(value));
  if (value instanceof Uint8Array) return { $bytes: Buffer.from(value).toString("base64") };
  if (Array.isArray(value) && "raw" in value) {
    // A piece with an escape that JavaScript refuses, such as \1, exists only in its raw form.
    return { $template: (value.raw as string[]).map((raw, index) => value[index] ?? raw) };
  }
  if (Array.isArray(value) || value instanceof Set) return Array.from(value, toTagged);
  const members = value instanceof Map || value instanceof Headers ? [...value] : Object.entries(value);
  const entries = members.map(([key, item]): [string, JsonValue] => [String(key), toTagged(item)]);
  // Data that looks like a tag stays data.
  return tagOf(entries) ? { $object: entries } : Object.fromEntries(entries);
}

export function fromTagged(json: JsonValue | undefined): unknown {
  if (typeof json !== "object" || json === null) return json;
  if (Array.isArray(json)) return json.map(fromTagged);
  const entries = Object.entries(json);
  const tag = tagOf(entries);
  return READERS[tag ?? "$object"]?.((tag ? json[tag] : entries) as never);
}

function tagOf([first, second]: [string, unknown][]): string | undefined {
  return first && !second && Object.hasOwn(READERS, first[0]) ? first[0] : undefined;
}
