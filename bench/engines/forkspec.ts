/** Times one run of `forkspec test`, and refuses a run in which a test did not pass. */

import { closeSync, existsSync, openSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { RunRecord, TestRecord } from "../../ui/src/generated";
import type { Bench } from "./bench";
import { type Peaks, watchMemory } from "./memory";
import { Problem } from "./problem";

export type { RunRecord, TestRecord };

export interface Request {
  project: string;
  engine?: "criu" | "replay";
  /** Boots afresh, and keeps the images. */
  fresh?: boolean;
  /** Ancestors may be `reused`. */
  reuse?: boolean;
  filter?: string | undefined;
  jobs?: number;
  flags?: readonly string[];
  env?: Record<string, string>;
}

export interface Run extends Peaks {
  /** From the start of the process to its exit, so loading and teardown count. */
  wallMs: number;
  /** The selected tests. */
  tests: TestRecord[];
  /** The times of one of the engine's steps, such as `boot`. */
  step(name: string): number[];
}

export function commandLine(bench: Bench, request: Request): string[] {
  const { project, engine = "criu", fresh, reuse, filter, jobs = bench.jobs, flags = [] } = request;
  return [
    ...[bench.binary, "test", "--project", project, "--engine", engine, "--jobs", String(jobs), ...flags],
    // Playwright Test checks no types either.
    "--no-check",
    ...(fresh ? ["--no-cache=snapshots"] : []),
    ...(reuse ? ["--reuse"] : []),
    ...(filter === undefined ? [] : ["--filter", filter]),
  ];
}

export const variables = ({ cache }: Bench): NodeJS.ProcessEnv => ({ ...process.env, FORKSPEC_HOME: cache });

export async function runTests(bench: Bench, request: Request, stem: string): Promise<Run> {
  rmSync(`${stem}.json`, { force: true });
  const log = openSync(`${stem}.log`, "w");
  const start = performance.now();
  const child = Bun.spawn([...commandLine(bench, request), "--json", `${stem}.json`], {
    stdout: log,
    stderr: log,
    env: { ...variables(bench), ...request.env },
  });
  const peaks = watchMemory(child.pid, bench.binary);
  const status = await exited(child, "SIGINT");
  const wallMs = performance.now() - start;
  const memory = peaks();
  closeSync(log);

  if (status !== 0) throw refusal(stem, `forkspec ended with ${child.signalCode ?? `exit code ${status}`}`);
  if (!existsSync(`${stem}.json`)) throw refusal(stem, "forkspec wrote no record");
  const record: RunRecord = JSON.parse(readFileSync(`${stem}.json`, "utf8"));
  if (record.engine !== (request.engine ?? "criu")) throw refusal(stem, `the run used ${record.engine}`);
  const tests = record.tests.filter((test) => test.selected);
  const flawed = tests.find(({ status }) => status !== "passed" && !(request.reuse && status === "reused"));
  if (flawed) throw refusal(stem, `test "${flawed.name}" is ${flawed.status}`);
  if (tests.length === 0) throw refusal(stem, "no test ran");

  const step = (name: string): number[] =>
    record.timings.filter((t) => t.step === name).map((t) => t.durationMs);
  return { wallMs, tests, step, ...memory };
}

/** If the benchmark ends first, the child gets `signal`. */
export async function exited(child: Bun.Subprocess, signal: NodeJS.Signals): Promise<number> {
  const stop = (): void => child.kill(signal);
  process.once("exit", stop);
  return child.exited.finally(() => process.off("exit", stop));
}

/** An untimed run, which builds the images and stores the boot. */
export function prime(bench: Bench, request: Request): Promise<Run> {
  return runTests(bench, request, join(bench.out, "logs/prepare"));
}

export function refusal(stem: string, reason: string): Problem {
  return new Problem(reason, `see ${stem}.log`);
}

/** Gives a check that every contender ran the same tests. */
export function agreement(): (tests: readonly string[], stem: string) => void {
  let first: string | undefined;
  return (tests, stem) => {
    const these = tests.toSorted().join("\n");
    first ??= these;
    if (these !== first) throw refusal(stem, "it ran other tests than the first contender");
  };
}

export const forkTimes = (run: Run): number[] => run.tests.flatMap((test) => test.forkMs ?? []);
