/** Runs the baseline of `bench/redmine`, on the files of the images that forkspec has just used. */

import { spawnSync } from "node:child_process";
import { closeSync, existsSync, openSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { type Bench, ROOT } from "./bench";
import { exited, refusal } from "./forkspec";
import { Problem } from "./problem";

const FOLDER = join(ROOT, "bench/redmine");
const CACHE = process.env.FORKSPEC_HOME || "/var/cache/forkspec";

interface Image {
  root: string;
  env: [string, string][];
  workdir: string;
}

export interface Images {
  redmine: Image;
  chromiumRoot: string;
}

export interface Baseline extends Images {
  jobs: number;
  filter: string | undefined;
  stem: string;
}

export interface BaselineRun {
  /** From the start of Postgres to Playwright's exit. */
  wallMs: number;
  serversMs: number;
  /** Every run of every body, by its test's name. */
  bodies: Map<string, number[]>;
}

export function installPlaywright(): void {
  if (existsSync(join(FOLDER, "node_modules/@playwright/test"))) return;
  if (
    spawnSync("npm", ["ci", "--no-audit", "--no-fund"], { cwd: FOLDER, stdio: ["ignore", 2, 2] }).status !== 0
  ) {
    throw new Problem("Playwright Test could not be installed", `run \`npm ci\` in ${FOLDER}`);
  }
}

/** The cache dates an image's lock whenever it is used, so call this right after a run. */
export function findImages(): Images {
  const [records, unpacked] = [join(CACHE, "images/2/records"), join(CACHE, "disk/images")];
  const newestFirst = readdirSync(unpacked)
    .filter((name) => name.endsWith(".lock"))
    .map((name) => join(unpacked, name))
    .sort((a, b) => statSync(b).mtimeMs - statSync(a).mtimeMs)
    .map((lock) => lock.slice(0, -".lock".length));
  const lost = (what: string): never => {
    throw new Problem(`${CACHE} has no ${what}`, "don't prune the cache during the benchmark");
  };
  const holding = (path: string): string =>
    newestFirst.find((root) => existsSync(root + path)) ?? lost(`image with ${path}`);

  const root = holding("/etc/redmine/default/database.yml");
  const { config } =
    readdirSync(records)
      .map((name) => JSON.parse(readFileSync(join(records, name), "utf8")).image)
      .find(({ id }) => root.includes(id)) ?? lost(`record of ${root}`);
  return {
    redmine: { root, env: config.env, workdir: config.workdir },
    chromiumRoot: holding("/usr/lib/chromium/chromium-headless-shell"),
  };
}

export async function runPlaywright(
  { jobs, filter }: Pick<Bench, "jobs" | "filter">,
  images: Images,
  stem: string,
): Promise<BaselineRun> {
  const baseline: Baseline = { ...images, jobs, filter, stem };
  const log = openSync(`${stem}.log`, "w");
  const enclosure = ["unshare", "--net", "--ipc", "--pid", "--mount-proc", "--kill-child"];
  const script = [process.execPath, "--no-env-file", "--no-install", join(FOLDER, "servers.ts")];
  const child = Bun.spawn([...enclosure, ...script, JSON.stringify(baseline)], { stdout: log, stderr: log });
  // As the first process of its namespace, the script would ignore Ctrl-C.
  const status = await exited(child, "SIGKILL");
  closeSync(log);
  if (status !== 0) throw refusal(stem, "the run on Playwright Test failed");

  const bodies = new Map<string, number[]>();
  for (const line of readFileSync(`${stem}.jsonl`, "utf8").trim().split("\n")) {
    const { name, ms } = JSON.parse(line);
    bodies.set(name, [...(bodies.get(name) ?? []), ms]);
  }
  return { ...JSON.parse(readFileSync(`${stem}.json`, "utf8")), bodies };
}
