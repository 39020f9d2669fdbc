/** `ctx.svc.<key>.sql`, whatever the server. */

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

export type Rows = object[] & { count?: number | null };

/** A query with its parameters bound, in one server's dialect. */
export interface BoundQuery {
  text: string;
  run(): Promise<Rows>;
}

/** `bind` gets the pieces of the template, and the plain values between them. */
export function recordedSql(service: string, bind: (pieces: string[], values: unknown[]) => BoundQuery): Sql {
  return <Row>(strings: TemplateStringsArray, ...given: unknown[]) => {
    if (!Array.isArray(strings) || !("raw" in strings)) {
      throw new SuiteError(
        "sql is a template tag, not a function",
        "write sql`select ...` with no parentheses",
      );
    }
    // A piece with an escape that JavaScript refuses, such as \1, exists only in its raw form.
    const pieces = strings.raw.map((raw, index) => strings[index] ?? raw);
    const values = given.map(unwrapDeep);
    const { text, run } = bind(pieces, values);
    const detail = { service, query: shorten(text), params: recordItems(values), rows: [], rowCount: null };
    return op(`sql on "${service}"`, { kind: "sql", ...detail }, async (entry) => {
      const result = await run();
      const rows = Array.from(result, (row) => noteRow({ ...row }));
      entry.detail.rows = recordRows(rows);
      entry.detail.rowCount = Math.max(result.count ?? 0, rows.length);
      return wrap(rows as Row[], entry);
    });
  };
}

/** Refuses what no server can be sent. */
export function checkParameter(value: unknown, name: string): void {
  if (value === undefined) {
    // As NULL it would match no row, and a test for absence would pass on a typo.
    throw new SuiteError(`sql: parameter ${name} is undefined`, "pass null if you mean NULL");
  }
  if (value instanceof Promise || typeof value === "function" || typeof value === "symbol") {
    const kind = value instanceof Promise ? "promise" : typeof value;
    throw new SuiteError(`sql: parameter ${name} is a ${kind}`, "pass a value; queries can't be nested");
  }
}
