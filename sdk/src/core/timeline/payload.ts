/** Cuts what is recorded down to size. The test itself always gets the whole value. */

import type { Detail, JsonValue, Text } from "../wire";

type Http = Extract<Detail, { kind: "http" }>;

/** Characters of one body, output or value. */
export const TEXT_LIMIT = 16 * 1024;
/** Rows of one query, and items of one list of arguments. */
const ITEM_LIMIT = 50;
/** Characters of one cell or argument. */
const CELL_LIMIT = 1024;

export function recordText(text: string, limit: number = TEXT_LIMIT): Text {
  return { text: text.slice(0, limit), truncated: text.length > limit };
}

/** For fields that have no flag to say that they were cut. */
export function shorten(text: string, limit: number = TEXT_LIMIT): string {
  return text.length > limit ? `${text.slice(0, limit)}... (${text.length - limit} more characters)` : text;
}

/** `whole` says whether `bytes` is all that there is. */
export function recordBytes(bytes: Uint8Array, whole = true): Text {
  const head = bytes.subarray(0, TEXT_LIMIT);
  const truncated = !whole || head.length < bytes.length;
  if (head.includes(0)) return { text: "(binary data)", truncated };
  return { text: new TextDecoder().decode(head, { stream: truncated }), truncated };
}

/** What the event of an HTTP request holds until there is an answer. */
export function recordRequest(method: string, url: string, requestBody: Text | null): Omit<Http, "kind"> {
  const unanswered = { status: null, responseHeaders: [], responseBody: null };
  return { method, url: shorten(url, 2048), requestHeaders: [], requestBody, ...unanswered };
}

export function recordHeaders(headers: Iterable<[string, string]>): [string, string][] {
  return [...headers].map(([name, value]) => [name, shorten(value, 2048)]);
}

export function recordItems(items: readonly unknown[]): JsonValue[] {
  return items.slice(0, ITEM_LIMIT).map(recordCell);
}

export function recordRows(rows: readonly object[]): JsonValue[] {
  return rows
    .slice(0, ITEM_LIMIT)
    .map((row) =>
      Object.fromEntries(Object.entries(row).map(([column, cell]) => [column, recordCell(cell)])),
    );
}

function recordCell(cell: unknown): JsonValue {
  if (typeof cell === "string" || typeof cell === "bigint") return shorten(String(cell), CELL_LIMIT);
  if (cell instanceof Uint8Array) return `(${cell.length} bytes)`;
  const json = JSON.stringify(cell, (_, item) => (typeof item === "bigint" ? String(item) : item)) ?? "null";
  // The runner's JSON parser limits nesting, so a value with many brackets goes as text.
  const fits = json.length <= CELL_LIMIT && json.split(/[[{]/).length < 64;
  return fits ? JSON.parse(json) : shorten(json, CELL_LIMIT);
}
