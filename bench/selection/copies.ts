/** The two copies of a project that are run side by side, and what one run of either gives. */

import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import {
  closeSync,
  cpSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import type { RunRecord } from "../../ui/src/generated";
import { Problem } from "../engines/problem";
import type { Edit } from "./changes";

export interface Run {
  exitCode: number;
  /** From the start of the process to its exit, so builds count. */
  wallMs: number;
  /** From the same start to the end of the first test that failed. */
  failureMs: number | null;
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
    contexts: readonly string[],
  ) {
    rmSync(root, { recursive: true, force: true });
    cpSync(original, root, { recursive: true });
    // With this in each context, no run finds its image built by the other copy or an earlier benchmark.
    for (const context of contexts) writeFileSync(join(root, context, "stamp"), randomUUID());
  }

  get index(): string {
    return join(this.root, ".forkspec/index.sqlite");
  }

  withoutCoverage(): this {
    const path = join(this.root, "forkspec/index.ts");
    const text = readFileSync(path, "utf8");
    const plain = text.replace(/^ *coverage: .*\n/gm, "");
    if (plain === text) throw new Problem(`${path} has no line \`coverage: ...\``, "turn coverage on there");
    writeFileSync(path, plain);
    return this;
  }

  /** Runs `forkspec test`, and leaves its output in the file `log`. */
  test(flags: readonly string[], log: string): Run {
    const json = join(this.root, ".forkspec/last.json");
    rmSync(json, { force: true });
    mkdirSync(join(this.root, ".forkspec"), { recursive: true });
    const always = ["--engine", "criu", "--no-check", "--changes-time=0", "--json", json];
    const args = ["test", "--project", this.root, ...always, ...flags];
    const output = openSync(log, "w");
    const [start, startedAt] = [performance.now(), Date.now()];
    const { status, signal } = spawnSync(this.binary, args, { stdio: ["inherit", output, output] });
    const wallMs = performance.now() - start;
    closeSync(output);
    if (status === null || status > 2 || !existsSync(json)) {
      throw new Problem(`forkspec ended with ${signal ?? `exit code ${status}`}`, `see ${log}`);
    }
    const { tests, timings }: RunRecord = JSON.parse(readFileSync(json, "utf8"));
    const failed = tests.filter((test) => test.status === "failed");
    const ends = failed.map((test) => (test.startedAt ?? startedAt) + test.durationMs - startedAt);
    return {
      exitCode: status,
      wallMs,
      failureMs: ends.length > 0 ? Math.min(...ends) : null,
      statuses: new Map(tests.map((test) => [[...test.group, test.name].join(" / "), test.status])),
      started: timings.length > 0 || /^START +(build|start) /m.test(readFileSync(log, "utf8")),
    };
  }

  /** A full run of the unchanged project, in which every test must pass. */
  pass(log: string): Run {
    const run = this.test(FULL, log);
    if (run.exitCode !== 0 || [...run.statuses.values()].some((status) => status !== "passed")) {
      throw new Problem("not every test of the unchanged project passed", `see ${log}`);
    }
    return run;
  }

  testWith({ writes }: Edit, flags: readonly string[], log: string): Run {
    for (const [path, text] of Object.entries(writes)) {
      if (text === null) rmSync(join(this.root, path));
      else writeFileSync(join(this.root, path), text);
    }
    try {
      return this.test(flags, log);
    } finally {
      for (const path of Object.keys(writes)) {
        rmSync(join(this.root, path), { force: true });
        if (existsSync(join(this.original, path))) cpSync(join(this.original, path), join(this.root, path));
      }
    }
  }
}
