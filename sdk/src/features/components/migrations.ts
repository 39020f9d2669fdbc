/** Finds and reads a folder of SQL migrations. */

import { readdirSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { locateOffset, projectPath, projectRoot, readProjectText } from "../../core/source/frames";
import type { Input } from "../../core/source/input";
import { SuiteError } from "../../core/source/problem";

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

export interface Migration {
  /** Without its way back. */
  script: string;
  /** Where its last statement ends. */
  end: number;
  /** `offset` is a place in `script`. */
  fail(offset: number, reason: string, help: string | null): never;
}

export function readMigration(file: string): Migration {
  const text = readProjectText(file);
  if (text === undefined)
    throw new SuiteError(`migration ${file} is not UTF-8 text`, "save it as UTF-8", null);
  const script = text.split(DOWN_SECTION)[0] ?? "";
  const fail = (offset: number, reason: string, help: string | null): never => {
    const place = locateOffset(file, script, offset);
    throw new SuiteError(`migration ${file} failed at line ${place.line}: ${reason}`, help, place);
  };
  return { script, end: script.trimEnd().length, fail };
}
