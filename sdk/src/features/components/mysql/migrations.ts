/** Applies a migration to MySQL or MariaDB. */

import { readMigration } from "../migrations";
import type { Login } from "../sql";
import { connect, type ServerError } from "./sql";
import { splitStatements } from "./statements";

const SYNTAX_ERROR = 1064;
const EMPTY_QUERY = 1065;
const IN_TRANSACTION = 1568;

/** Each file has a connection of its own, and so starts with default settings. */
export async function applyMigration(login: Login, file: string): Promise<void> {
  const { script, end, fail } = readMigration(file);
  await using connection = connect(login);
  const statements = splitStatements(script);
  /** Where a statement began that the server found to end too soon. */
  let unfinished: number | undefined;
  for (const [index, statement] of statements.entries()) {
    const [offset, stop] = [unfinished ?? statement.offset, statement.offset + statement.text.length];
    const text = script.slice(offset, stop);
    unfinished = undefined;
    if (/^(\\|source\s)/i.test(text)) {
      fail(
        offset,
        "the client's own commands are not SQL",
        "remove that line, and put what it reads in the folder",
      );
    }
    await connection.unsafe(text).catch((error: ServerError) => {
      const isSyntax = error.errno === SYNTAX_ERROR;
      // Most migration tools send a file whole, so their routines hold semicolons with no DELIMITER.
      const mayGoOn = index + 1 < statements.length && /^\s*;/.test(script.slice(stop));
      if (isSyntax && mayGoOn && /near '' at line \d+$/.test(error.message)) unfinished = offset;
      else if (error.errno !== EMPTY_QUERY) {
        // The server counts lines from the statement's start.
        const [place = "", line = "1"] = (isSyntax && / at line (\d+)$/.exec(error.message)) || [];
        const before = text.split("\n", Number(line) - 1).reduce((sum, { length }) => sum + length + 1, 0);
        fail(offset + before, error.message.slice(0, error.message.length - place.length), null);
      }
    });
  }
  // Closing the connection would undo it in silence.
  await connection.unsafe("SET TRANSACTION READ WRITE").catch((error: ServerError) => {
    if (error.errno !== IN_TRANSACTION) throw error;
    fail(end, "it leaves a transaction open", "end it with COMMIT");
  });
}
