/** Applies a migration to Postgres. */

import { type Migration, readMigration } from "./migrations";
import { type ServerError, serverText } from "./postgres-sql";
import { type Statement, splitStatements } from "./statements";

/** Gives the statements to run for a file's own. */
export type Arrangement = (statements: Statement[], migration: Migration) => Statement[];

export async function applyMigration(
  connection: Bun.SQL,
  file: string,
  arrange?: Arrangement,
): Promise<void> {
  const migration = readMigration(file);
  const { script, end, fail } = migration;
  const statements = splitStatements(script);
  for (const { text, offset } of arrange?.(statements, migration) ?? statements) {
    if (text.startsWith("\\")) fail(offset, "psql's backslash commands are not SQL", "remove that line");
    if (/^copy\b[^']*\bfrom\s+stdin\b/i.test(text)) {
      fail(offset, "COPY FROM stdin needs psql", "use INSERT, as pg_dump --inserts does");
    }
    await connection.unsafe(text).catch((error: ServerError) => {
      const before = [...text].slice(0, Number(error.position ?? 1) - 1).join("");
      fail(offset + before.length, serverText(error), null);
    });
  }
  // The next file starts with default settings. The server refuses this inside a transaction.
  await connection.unsafe("DISCARD ALL").catch((error: ServerError) => {
    if (error.errno !== "25001") throw error;
    fail(end, "it leaves a transaction open", "end it with COMMIT");
  });
}
