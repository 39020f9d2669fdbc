/** Whether a probe of `ctx.poll` has found what it waits for. */

import { isBinary, isPlainObject } from "../../core/objects";

const rows = new WeakSet<object>();

/** A row is judged by its columns, whatever their names. */
export function noteRow<Row extends object>(row: Row): Row {
  rows.add(row);
  return row;
}

/** Postgres gives a count as a string, and a command prints it with a newline. */
function isNothing(value: unknown): boolean {
  if (typeof value === "string") return /^(0(\.0+)?)?$/.test(value.trim());
  if (typeof value !== "object" || value === null) return !value;
  if (value instanceof Map || value instanceof Set) return value.size === 0;
  if (Array.isArray(value)) return value.length === 0;
  if (isBinary(value)) return value.byteLength === 0;
  return isPlainObject(value) && Object.keys(value).length === 0;
}

/** Such as the one row of `select count(*)` or `select exists(...)`, when they find nothing. */
function isEmptyRow(value: unknown): boolean {
  if (!isPlainObject(value)) return false;
  const isCounted = rows.has(value) || Object.keys(value).every((key) => /^(count|exists)\b/i.test(key));
  return isCounted && Object.values(value).every(isNothing);
}

function isEmptyResult(value: unknown): boolean {
  return Array.isArray(value) && value.length === 1 && isEmptyRow(value[0]);
}

export function isNotYet(value: unknown): boolean {
  // The result of a query in the package `pg`.
  if (typeof value === "object" && value !== null && "rowCount" in value && "rows" in value)
    return value.rowCount === 0 || isEmptyResult(value.rows);
  return isNothing(value) || isEmptyRow(value) || isEmptyResult(value);
}
