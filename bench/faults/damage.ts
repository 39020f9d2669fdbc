/** Reads what runs have written in the project, without forkspec, which would mend some of it. */

import { Database } from "bun:sqlite";
import { cpSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Finding, found } from "./finding";
import { namesIn, textOf } from "./ground";

export const CASSETTE = "forkspec/cassettes/rates.json";
export const INDEX = ".forkspec/index.sqlite";

/** What the upstream answers to its nth call. It is long, so that writing it takes several blocks. */
export const answer = (take: number) => ({ rate: 7, take, padding: String(take).padEnd(100_000, ".") });

function flaws(project: string, name: string, isWhole: (file: string) => boolean): string[] {
  try {
    return isWhole(join(project, name)) ? [] : [`${name} is not whole`];
  } catch (error) {
    return [`${name}: ${error}`];
  }
}

function isWholeCassette(file: string): boolean {
  const { calls } = JSON.parse(textOf(file));
  const { json } = calls[0].response;
  return calls.length === 1 && Bun.deepEquals(json, answer(json.take));
}

/** On a copy, so that rolling back a journal is left to the next run. */
function isWholeIndex(file: string): boolean {
  const folder = mkdtempSync(join(tmpdir(), "forkspec-index-"));
  try {
    for (const end of ["", "-journal", "-wal"].filter((end) => existsSync(file + end))) {
      cpSync(file + end, join(folder, `index${end}`));
    }
    using index = new Database(join(folder, "index"), { readwrite: true });
    const rows = (sql: string): unknown[] => index.query(sql).values().flat();
    return rows("pragma integrity_check").join() === "ok" && rows("select id from tests").length > 0;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function isWholeRecord(file: string): boolean {
  const { version, tests } = JSON.parse(textOf(file));
  return version === 1 && Array.isArray(tests);
}

export function damage(project: string): Finding[] {
  // A killed run may have no record. One that is there must be whole.
  const records = namesIn(join(project, ".forkspec/runs"))
    .map((number) => `.forkspec/runs/${number}/run.json`)
    .filter((name) => existsSync(join(project, name)));
  return [
    ...found("damaged cassette", flaws(project, CASSETTE, isWholeCassette)),
    ...found("damaged index", flaws(project, INDEX, isWholeIndex)),
    ...found(
      "damaged run record",
      [...records, ".forkspec/failed.json"].flatMap((name) => flaws(project, name, isWholeRecord)),
    ),
  ];
}
