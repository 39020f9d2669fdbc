/** `sql` for MySQL and MariaDB: their connection, parameters, columns and errors. */

import { SuiteError } from "../../../core/source/problem";
import { checkParameter, type Login, type Rows, recordedSql, type Sql } from "../sql";

export interface ServerError extends Error {
  /** The server's own number, such as 1062. */
  errno?: number;
  sqlState?: string;
}

type Result = Record<string, unknown>[] & { count?: number; columns?: { name: string; type: number }[] };

/** The protocol's code for that type of column. */
const FLOAT = 4;
/** `in ()` is a syntax error, and `not in (null)` would match no row. */
const NO_ITEM = "select null from dual where false";

/** One connection, opened on first use and again after the server closes it. */
export function connect({ password, ...login }: Login): Bun.SQL {
  return new Bun.SQL({
    // The same driver as "mysql", but it can do without a database.
    adapter: "mariadb",
    // Without a URL, or for an empty password, Bun would use the variables that the suite was given.
    url: `mariadb://${login.hostname}:${login.port}`,
    password: () => password,
    ...login,
    max: 1,
    tls: false,
    // MySQL 8 logs in with the server's public key, and nobody else is on a fork's network.
    allowPublicKeyRetrieval: true,
    bigint: true,
    foundRows: true,
  });
}

export function sqlTag(service: string, connection: Bun.SQL): Sql {
  return recordedSql(service, (pieces, values) => {
    const { text, parameters } = bind(pieces, values);
    return { text, run: () => connection.unsafe(text, parameters).then(readRows, rethrow) };
  });
}

/** The servers have no arrays. One after `in` becomes a list of parameters, and any other is JSON. */
function bind(pieces: string[], values: unknown[]): { text: string; parameters: unknown[] } {
  const parameters: unknown[] = [];
  const placeholders = values.map((value, index) => {
    const one = (item: unknown): string => {
      parameters.push(parameter(item, String(index + 1)));
      return "?";
    };
    const list = (items: unknown[]): string =>
      Array.from(items, (item) => (Array.isArray(item) ? `(${list(item)})` : one(item))).join(", ");
    const [opening, bracket] = /\bin\s*(\(\s*)?$/i.exec(pieces[index] ?? "") ?? [];
    if (!opening || !Array.isArray(value)) return one(value);
    const items = list(value) || NO_ITEM;
    return bracket ? items : `(${items})`;
  });
  return { text: pieces.map((piece, index) => piece + (placeholders[index] ?? "")).join(""), parameters };
}

function parameter(value: unknown, name: string): unknown {
  checkParameter(value, name);
  if ((typeof value === "number" || value instanceof Date) && !Number.isFinite(Number(value))) {
    throw new SuiteError(`sql: parameter ${name} is ${value}`, "pass null if you mean NULL");
  }
  const isTooWide = typeof value === "bigint" && (value >= 2n ** 64n || value < -(2n ** 63n));
  if (isTooWide || value instanceof URL) return String(value);
  if (typeof value !== "object" || value === null) return value;
  return value instanceof Date || value instanceof Uint8Array ? value : JSON.stringify(value);
}

function readRows(answer: Result | Result[]): Rows {
  const results = (Array.isArray(answer[0]) ? answer : [answer]) as Result[];
  // A CALL ends with a result of its own, which has no columns.
  const result = results.findLast(({ columns }) => columns?.length) ?? (results.at(-1) as Result);
  const floats = new Set(result.columns?.filter(({ type }) => type === FLOAT).map(({ name }) => name));
  const cell = ([name, value]: [string, unknown]): [string, unknown] => {
    if (typeof value === "bigint")
      return [name, Number.isSafeInteger(Number(value)) ? Number(value) : String(value)];
    return [name, typeof value === "number" && floats.has(name) ? shortestFloat(value) : value];
  };
  const rows = Array.from(result, (row) => Object.fromEntries(Object.entries(row).map(cell)));
  return Object.assign(rows, { count: result.count });
}

/** With parameters a FLOAT comes as its 32 bits, by which 1.1 would be 1.100000023841858. */
function shortestFloat(value: number): number {
  for (let digits = 1; digits <= 9; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (Math.fround(rounded) === Math.fround(value)) return rounded;
  }
  return value;
}

function rethrow(error: ServerError & { code?: string }): never {
  if (error.code === "ERR_MYSQL_WRONG_NUMBER_OF_PARAMETERS_PROVIDED") {
    const help = "put no quotes around a value, keep it out of comments, and write no ? of your own";
    throw new SuiteError("sql: the server counts other parameters than the query has values", help);
  }
  const facts = { name: "MySQLError", code: error.sqlState, errno: error.errno };
  throw Object.assign(new Error(error.message, { cause: error }), facts);
}
