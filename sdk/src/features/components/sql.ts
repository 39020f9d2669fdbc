/** `ctx.svc.<key>.sql`. */

import { noteRow } from "../../api/ops/arrival";
import type { WrappedArray } from "../../core/provenance/types";
import { unwrapDeep } from "../../core/provenance/unwrap";
import { SuiteError } from "../../core/source/problem";
import { op } from "../../core/timeline/entry";
import { recordItems, recordRows, shorten } from "../../core/timeline/payload";
import { wrap } from "../../core/wrapping/wrap";

/** A template tag. Each `${value}` is bound as a parameter, never pasted into the query. */
export type Sql = <Row = Record<string, unknown>>(
  query: TemplateStringsArray,
  ...parameters: unknown[]
) => Promise<WrappedArray<Row>>;

export interface Login {
  hostname: string;
  port: number;
  username: string;
  password: string;
  database: string;
}

/** One connection, opened on first use and again after the server closes it. */
export function connect(login: Login): Bun.SQL {
  // Without a URL, Bun would take settings from a DATABASE_URL that the suite was given.
  const url = `postgres://${login.hostname}:${login.port}`;
  // Without prepared statements Bun never learns a parameter's type, and sends its text as it is.
  return new Bun.SQL({ adapter: "postgres", url, ...login, max: 1, prepare: false, tls: false });
}

type Rows = object[] & { count?: number | null };

export function sqlTag(service: string, connection: Bun.SQL): Sql {
  return <Row>(strings: TemplateStringsArray, ...given: unknown[]) => {
    if (!Array.isArray(strings) || !("raw" in strings)) {
      throw new SuiteError(
        "sql is a template tag, not a function",
        "write sql`select ...` with no parentheses",
      );
    }
    // A piece with an escape that JavaScript refuses, such as \1, exists only in its raw form.
    const query = strings.raw
      .map((raw, index) => (index ? `$${index}` : "") + (strings[index] ?? raw))
      .join("");
    const values = given.map(unwrapDeep);
    const texts = values.map((value, index) => parameterText(value, `$${index + 1}`));
    const detail = { service, query: shorten(query), params: recordItems(values), rows: [], rowCount: null };
    return op(`sql on "${service}"`, { kind: "sql", ...detail }, async (entry) => {
      const result = lastResult(await connection.unsafe(query, texts).catch(rethrowWithDetail));
      const rows = Array.from(result, (row) => noteRow({ ...row }));
      entry.detail.rows = recordRows(rows);
      entry.detail.rowCount = Math.max(result.count ?? 0, rows.length);
      return wrap(rows as Row[], entry);
    });
  };
}

/** Several statements give a list of results. */
function lastResult(result: Rows): Rows {
  const last = result.at(-1);
  return Array.isArray(last) ? last : result;
}

export interface ServerError extends Error {
  /** The SQLSTATE. */
  errno?: string;
  detail?: string;
  hint?: string;
  /** In characters of the statement, from 1. */
  position?: string;
}

export function serverText({ message, detail, hint }: ServerError): string {
  return [message, detail && `DETAIL: ${detail}`, hint && `HINT: ${hint}`].filter(Boolean).join("\n");
}

function rethrowWithDetail(error: ServerError): never {
  const code = typeof error.errno === "string" ? error.errno : undefined;
  throw Object.assign(new Error(serverText(error), { cause: error }), { name: "PostgresError", code });
}

/** The text that Postgres reads as `value`, whatever type it infers for the parameter. */
function parameterText(value: unknown, name: string): string | null {
  if (value === null) return null;
  if (value === undefined) {
    // As NULL it would match no row, and a test for absence would pass on a typo.
    throw new SuiteError(`sql: parameter ${name} is undefined`, "pass null if you mean NULL");
  }
  if (value instanceof Promise || typeof value === "function" || typeof value === "symbol") {
    const kind = value instanceof Promise ? "promise" : typeof value;
    throw new SuiteError(`sql: parameter ${name} is a ${kind}`, "pass a value; queries can't be nested");
  }
  if (value instanceof Date) return value.toISOString();
  if (value instanceof Uint8Array) return `\\x${Buffer.from(value).toString("hex")}`;
  if (Array.isArray(value)) return `{${Array.from(value, (item) => arrayItem(item, name)).join(",")}}`;
  return typeof value === "object" && !(value instanceof URL) ? JSON.stringify(value) : String(value);
}

function arrayItem(item: unknown, name: string): string {
  const text = parameterText(item, name);
  if (text === null) return "NULL";
  return Array.isArray(item) ? text : `"${text.replace(/["\\]/g, "\\$&")}"`;
}
