/** Runs the contenders of `bench/playwright`. */

import { spawnSync } from "node:child_process";
import { closeSync, existsSync, openSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { postgres } from "../../sdk/src/features/components/postgres";
import { type Bench, ROOT } from "./bench";
import { exited, refusal, variables } from "./forkspec";
import { findChromium, findImage, type Image } from "./images";
import { Problem } from "./problem";

const FOLDER = join(ROOT, "bench/playwright");

/** What every script there is given. */
export interface Job {
  stem: string;
  jobs: number;
  chromiumFolder: string;
  /** The command of forkspec's component. */
  postgres: readonly string[];
}

export interface RedmineJob {
  isolation: "forks" | "reset" | "restart";
  redmine: Image;
  filter: string | undefined;
}

export interface ViteJob {
  app: Image;
  db: Image;
  leaf: string;
  /** The path and the new text of the file that is saved, and what the page must then show. */
  edit: { path: string; text: string; mark: string };
}

/** A script that starts servers is the first process of its namespaces, so all of them end with it. */
const ENCLOSED = ["--net", "--ipc", "--pid", "--mount-proc", "--kill-child"];

export function installPlaywright(): void {
  if (existsSync(join(FOLDER, "node_modules/@playwright/test"))) return;
  if (
    spawnSync("npm", ["ci", "--no-audit", "--no-fund"], { cwd: FOLDER, stdio: ["ignore", 2, 2] }).status !== 0
  ) {
    throw new Problem("Playwright Test could not be installed", `run \`npm ci\` in ${FOLDER}`);
  }
}

/** With `forkspec`, the start of a command line, the script runs Playwright Test under that. */
async function runScript<Result>(
  bench: Bench,
  script: string,
  details: (RedmineJob | ViteJob) & { forkspec?: readonly string[] },
  stem: string,
): Promise<Result> {
  const job: Job = {
    stem,
    jobs: bench.jobs,
    chromiumFolder: findChromium(bench),
    postgres: postgres().command as string[],
    ...details,
  };
  for (const end of [".json", ".jsonl", "-servers.log"]) rmSync(stem + end, { force: true });
  const log = openSync(`${stem}.log`, "w");
  const bun = [process.execPath, "--no-env-file", "--no-install", join(FOLDER, script)];
  const child = Bun.spawn(["unshare", ...(details.forkspec ? ["--mount"] : ENCLOSED), ...bun], {
    stdout: log,
    stderr: log,
    env: { ...variables(bench), BENCH_JOB: JSON.stringify(job) },
  });
  // As the first process of its namespace, a script would ignore Ctrl-C.
  const status = await exited(child, details.forkspec ? "SIGINT" : "SIGKILL");
  closeSync(log);
  if (status !== 0) throw refusal(stem, "the run on Playwright Test failed");
  return JSON.parse(readFileSync(`${stem}.json`, "utf8"));
}

/** The Redmine tree's paths as flat specs. */
export class RedmineSpecs {
  readonly #redmine: Image;

  private constructor(readonly bench: Bench) {
    this.#redmine = findImage(bench, "redmine", "lib/redmine.rb");
  }

  /** Call it right after a run of the example. An untimed run compiles the specs, and reads the programs from disk. */
  static async prepare(bench: Bench): Promise<RedmineSpecs> {
    const specs = new RedmineSpecs(bench);
    const job = { ...specs.#job("reset"), filter: "^adds a status$" };
    await runScript(
      { ...bench, jobs: 1 },
      "redmine/by-hand.ts",
      job,
      join(bench.out, "logs/prepare-playwright"),
    );
    return specs;
  }

  /** `wallMs` is from the start of the first server to Playwright's exit. */
  byHand(isolation: "reset" | "restart", stem: string): Promise<{ wallMs: number; serversMs: number }> {
    return runScript(this.bench, "redmine/by-hand.ts", this.#job(isolation), stem);
  }

  /** `wallMs` is the whole command. */
  inForks(forkspec: readonly string[], stem: string): Promise<{ wallMs: number }> {
    return runScript(this.bench, "redmine/in-forks.ts", { ...this.#job("forks"), forkspec }, stem);
  }

  #job(isolation: RedmineJob["isolation"]): RedmineJob {
    return { isolation, redmine: this.#redmine, filter: this.bench.filter };
  }
}

/** The times of every run of every body in a run of the Redmine specs, by its test's name. */
export function readBodies(stem: string): Map<string, number[]> {
  const bodies = new Map<string, number[]>();
  for (const line of readFileSync(`${stem}.jsonl`, "utf8").trim().split("\n")) {
    const { name, ms } = JSON.parse(line);
    bodies.set(name, [...(bodies.get(name) ?? []), ms]);
  }
  return bodies;
}

/** `answerMs` is from the save to the test's last assertion. */
export function hotReload(bench: Bench, job: ViteJob, stem: string): Promise<{ answerMs: number }> {
  return runScript(bench, "vite/hot-reload.ts", job, stem);
}
