/** `sql` for Postgres: its connection, parameters and errors. */

import { checkParameter, type Login, type Rows, recordedSql, type Sql } from "./sql";

/** One connection, opened on first use and again after the server closes it. */
export function connect(login: Login): Bun.SQL {
  // Without a URL, Bun would take settings from a DATABASE_URL that the suite was given.
  const url = `postgres://${login.hostname}:${login.port}`;
  // Without prepared statements Bun never learns a parameter's type, and sends its text as it is.
  return new Bun.SQL({ adapter: "postgres", url, ...login, max: 1, prepare: false, tls: false });
}

export function sqlTag(service: string, connection: Bun.SQL): Sql {
  return recordedSql(service, (pieces, values) => {
    const text = pieces.map((piece, index) => (index ? `$${index}` : "") + piece).join("");
    const texts = values.map((value, index) => parameterText(value, `$${index + 1}`));
    return { text, run: () => connection.unsafe(text, texts).then(lastResult, rethrowWithDetail) };
  });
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
  checkParameter(value, name);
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
