/** The two copies of a project that are run side by side, and what one run of either gives. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { RunRecord } from "../../ui/src/generated";
import { Problem } from "../engines/problem";
import type { Edit } from "./changes";

export interface Run {
  exitCode: number;
  /** From the start of the process to its exit, so builds count. */
  wallMs: number;
  /** From the same start to the end of the first test that failed. */
  failureMs: number | null;
  /** From the same start to the end of the last build, or 0. */
  builtMs: number;
  /** From the start of the first build to that end. */
  buildMs: number;
  /** The status of each test, by its groups and name. */
  statuses: Map<string, string>;
  /** Whether it built, booted or restored anything. */
  started: boolean;
}

/** A full run trusts nothing that an earlier one stored, but for the layers of images. */
export const FULL = ["--no-cache=snapshots"];

export class Copy {
  constructor(
    private readonly binary: string,
    private readonly original: string,
    readonly root: string,
  ) {
    rmSync(root, { recursive: true, force: true });
    cpSync(original, root, { recursive: true });
  }

  get index(): string {
    return join(this.root, ".forkspec/index.sqlite");
  }

  /** Gives each service that has an adapter this expression in its place, or none. */
  withCoverage(adapter: string | null): this {
    const path = join(this.root, "forkspec/index.ts");
    const text = readFileSync(path, "utf8");
    const edited = text.replace(/^ *coverage: .*\n/gm, adapter === null ? "" : `coverage: ${adapter},\n`);
    if (edited === text) throw new Problem(`${path} has no line \`coverage: ...\``, "turn coverage on there");
    writeFileSync(path, edited);
    return this;
  }

  write(writes: Edit["writes"]): this {
    for (const [path, text] of Object.entries(writes)) {
      if (text === null) rmSync(join(this.root, path));
      else writeFileSync(join(this.root, path), text);
    }
    return this;
  }

  /** Runs `forkspec test`, and leaves its output in the file `log`. */
  private async test(flags: readonly string[], log: string, env: NodeJS.ProcessEnv = {}): Promise<Run> {
    const json = join(this.root, ".forkspec/last.json");
    rmSync(json, { force: true });
    mkdirSync(join(this.root, ".forkspec"), { recursive: true });
    writeFileSync(log, "");
    const always = ["--engine", "criu", "--no-check", "--changes-time=0", "--json", json];
    const args = ["test", "--project", this.root, ...always, ...flags];
    const [start, startedAt] = [performance.now(), Date.now()];
    const child = spawn(this.binary, args, {
      stdio: ["inherit", "pipe", "pipe"],
      env: { ...process.env, ...env },
    });
    // The record doesn't say when a build began or ended.
    const buildTimes: number[] = [];
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        if (/^(START|DONE +\d.*?) {2,}build /.test(line)) buildTimes.push(performance.now() - start);
        appendFileSync(log, `${line}\n`);
      });
    }
    await once(child, "close");
    const wallMs = performance.now() - start;
    const { exitCode, signalCode } = child;
    if (exitCode === null || exitCode > 2 || !existsSync(json)) {
      throw new Problem(`forkspec ended with ${signalCode ?? `exit code ${exitCode}`}`, `see ${log}`);
    }
    const { tests, timings }: RunRecord = JSON.parse(readFileSync(json, "utf8"));
    const failed = tests.filter((test) => test.status === "failed");
    const ends = failed.map((test) => (test.startedAt ?? startedAt) + test.durationMs - startedAt);
    const builtMs = buildTimes.at(-1) ?? 0;
    return {
      exitCode,
      wallMs,
      failureMs: ends.length > 0 ? Math.min(...ends) : null,
      builtMs,
      buildMs: builtMs - (buildTimes[0] ?? 0),
      statuses: new Map(tests.map((test) => [[...test.group, test.name].join(" / "), test.status])),
      started: timings.length > 0 || /^START +(build|start) /m.test(readFileSync(log, "utf8")),
    };
  }

  /** A full run in which every test must pass. */
  async pass(log: string, flags: readonly string[] = [], env: NodeJS.ProcessEnv = {}): Promise<Run> {
    const run = await this.test([...FULL, ...flags], log, env);
    if (run.exitCode !== 0 || [...run.statuses.values()].some((status) => status !== "passed")) {
      throw new Problem("not every test of the unchanged project passed", `see ${log}`);
    }
    return run;
  }

  async testWith({ writes }: Edit, flags: readonly string[], log: string): Promise<Run> {
    try {
      return await this.write(writes).test(flags, log);
    } finally {
      for (const path of Object.keys(writes)) {
        rmSync(join(this.root, path), { force: true });
        if (existsSync(join(this.original, path))) cpSync(join(this.original, path), join(this.root, path));
      }
    }
  }
}
