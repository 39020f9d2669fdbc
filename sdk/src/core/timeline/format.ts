/** Prints values for events and failures. */

import { inspect } from "node:util";
import { shorten } from "./payload";

const INLINE_LIMIT = 1024;
const BLOCK_LIMIT = 256 * 1024;

/** On one line, and abridged. */
export function formatInline(value: unknown, limit: number = INLINE_LIMIT): string {
  if (typeof value === "string") return quote(value.slice(0, limit)) + (value.length > limit ? "..." : "");
  if (value instanceof Error) return shorten(`[${value.name}: ${value.message}]`, limit);
  if (value instanceof Response) return `Response { status: ${value.status} }`;
  const text = inspect(value, {
    depth: 4,
    compact: true,
    breakLength: Number.POSITIVE_INFINITY,
    maxArrayLength: 20,
  });
  return shorten(text.replace(/\n\s*/g, " "), limit);
}

/** One member a line with keys in order, so that two values can be compared line by line. */
export function formatBlock(value: unknown): string {
  return shorten(typeof value === "string" ? quoteLines(value) : layOut(value, "", []), BLOCK_LIMIT);
}

/** Characters that can't be seen are escaped, or two different strings would look the same. */
function quote(text: string): string {
  return JSON.stringify(text).replace(/(?! )[\p{Z}\p{Cf}\p{Cc}]/gu, (character) => {
    return `\\u{${character.codePointAt(0)?.toString(16)}}`;
  });
}

function quoteLines(text: string): string {
  const lines = text.split("\n").map((line) => quote(line).slice(1, -1));
  return `"${lines.join("\n")}"`;
}

function layOut(value: unknown, indent: string, enclosing: readonly object[]): string {
  if (typeof value === "string") return quote(value);
  if (typeof value !== "object" || value === null) return inspect(value);
  if (enclosing.includes(value)) return "[Circular]";
  if (enclosing.length > 50) return "[...]";
  const inner = `${indent}  `;
  const show = (item: unknown): string => layOut(item, inner, [...enclosing, value]);
  const list = (open: string, lines: string[], close: string): string =>
    lines.length === 0
      ? open + close
      : `${open}\n${lines.map((line) => `${inner}${line},\n`).join("")}${indent}${close}`;

  if (Array.isArray(value)) return list("[", Array.from(value, show), "]");
  if (value instanceof Set) return list("Set {", Array.from(value, show), "}");
  if (value instanceof Map) {
    const entries = Array.from(value, ([key, item]) => `${show(key)} => ${show(item)}`);
    return list("Map {", entries, "}");
  }
  if (value instanceof Error || value instanceof Response) return formatInline(value);
  if (Object.prototype.toString.call(value) !== "[object Object]" || inspect.custom in value) {
    return inspect(value, { maxArrayLength: 10_000 }).replaceAll("\n", `\n${indent}`);
  }
  const name: string = Object.getPrototypeOf(value)?.constructor?.name ?? "Object";
  const members = Object.entries(value)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, item]) => `${/^[\w$]+$/.test(key) ? key : quote(key)}: ${show(item)}`);
  return list(name === "Object" ? "{" : `${name} {`, members, "}");
}
