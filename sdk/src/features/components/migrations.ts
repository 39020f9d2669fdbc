/** Finds and applies a folder of SQL migrations. */

import { readdirSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { locateOffset, projectPath, projectRoot, readProjectText } from "../../core/source/frames";
import type { Input } from "../../core/source/input";
import { SuiteError } from "../../core/source/problem";
import { type ServerError, serverText } from "./sql";
import { splitStatements } from "./statements";

/** Some tools keep the way back in the same file, under a comment: goose, dbmate, sql-migrate. */
const DOWN_SECTION = /^--\s*(?:\+goose\s+down|migrate:down|\+migrate\s+down)\b/im;

/** The files to apply, relative to the project's root, in name order. */
export function findMigrations(option: Input): string[] {
  const folder = projectPath(option.string());
  if (folder.split("/")[0] === "..") option.fail("is outside the project", "give a folder of the project");
  const absolute = resolve(projectRoot, folder);
  if (!statSync(absolute, { throwIfNoEntry: false })?.isDirectory()) {
    option.fail(`is "${option.value}", which is not a folder`, "give a folder, from the project's root");
  }
  const names = readdirSync(absolute).filter((name) => /^[^.].*(?<!\.down)\.sql$/i.test(name));
  if (names.length === 0) {
    option.fail(
      `is "${option.value}", which has no .sql file`,
      "give the folder that holds the files themselves",
    );
  }
  return names.sort().map((name) => projectPath(resolve(absolute, name)));
}

export async function applyMigration(connection: Bun.SQL, file: string): Promise<void> {
  const script = readScript(file);
  const fail = (offset: number, reason: string, help: string | null): never => {
    const place = locateOffset(file, script, offset);
    throw new SuiteError(`migration ${file} failed at line ${place.line}: ${reason}`, help, place);
  };
  for (const { text, offset } of splitStatements(script)) {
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
    fail(script.trimEnd().length, "it leaves a transaction open", "end it with COMMIT");
  });
}

function readScript(file: string): string {
  const script = readProjectText(file);
  if (script === undefined)
    throw new SuiteError(`migration ${file} is not UTF-8 text`, "save it as UTF-8", null);
  return script.split(DOWN_SECTION)[0] ?? "";
}
