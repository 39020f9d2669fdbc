/** Times one run of `forkspec test`, and refuses a run that did less than the shape asks. */

import { spawnSync } from "node:child_process";
import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Problem } from "./problem";
import type { Row } from "./suite/row";

export const ENGINES = ["criu", "replay"] as const;
export type Engine = (typeof ENGINES)[number];

/** The part of the `--json` record that is read here. */
export interface RunRecord {
  engine: string;
  timings: { step: string; durationMs: number }[];
  tests: {
    name: string;
    status: string;
    durationMs: number;
    forkMs: number | null;
    events: { kind: string }[];
  }[];
}

export interface Run {
  engine: Engine;
  /** From the start of the process to its exit, so loading and teardown count. */
  wallMs: number;
  record: RunRecord;
}

export interface Setup {
  binary: string;
  project: string;
  jobs: number;
  rows: readonly Row[];
}

function testArguments({ project, jobs }: Setup, engine: Engine): string[] {
  return ["test", "--project", project, "--engine", engine, "--jobs", String(jobs)];
}

/** Runs the first test alone, which builds whatever the engine needs. */
export function warmUp(setup: Setup, engine: Engine): void {
  const args = [...testArguments(setup, engine), "--filter", "^0: "];
  if (spawnSync(setup.binary, args, { stdio: ["inherit", 2, 2] }).status !== 0) {
    throw new Problem(`the warm-up failed on ${engine}`, "see forkspec's output above");
  }
}

export function measure(setup: Setup, engine: Engine, round: number): Run {
  const stem = join(setup.project, ".forkspec", `${engine}-${round}`);
  const args = [...testArguments(setup, engine), "--json", `${stem}.json`];
  const log = openSync(`${stem}.log`, "w");
  const start = performance.now();
  const { status, signal } = spawnSync(setup.binary, args, { stdio: ["inherit", log, log] });
  const wallMs = performance.now() - start;
  closeSync(log);

  const refuse = (reason: string): Error =>
    new Problem(`round ${round} on ${engine}: ${reason}`, `see ${stem}.log`);
  if (status !== 0) throw refuse(`forkspec ended with ${signal ?? `exit code ${status}`}`);
  if (!existsSync(`${stem}.json`)) throw refuse("forkspec wrote no record");
  const record: RunRecord = JSON.parse(readFileSync(`${stem}.json`, "utf8"));
  const flaw = findFlaw(record, engine, setup.rows);
  if (flaw) throw refuse(flaw);
  return { engine, wallMs, record };
}

function findFlaw(record: RunRecord, engine: Engine, rows: readonly Row[]): string | null {
  if (record.engine !== engine) return `the run used ${record.engine}`;
  for (const [index, row] of rows.entries()) {
    const test = record.tests.find(({ name }) => name.startsWith(`${index}: `));
    if (!test) return `test ${index} is not in the record`;
    if (test.status !== "passed") return `test "${test.name}" is ${test.status}`;
    const queries = test.events.filter((event) => event.kind === "sql").length;
    if (queries !== row.queries) return `test "${test.name}" made ${queries} queries, not ${row.queries}`;
  }
  return null;
}
