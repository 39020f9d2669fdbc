/** What `bench/run` asks of a script here, and how the script hands that on to Playwright Test. */

import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { Job } from "../engines/playwright";
import { TMP } from "./images";

export const readJob = <Details = object>(): Job & Details => JSON.parse(process.env.BENCH_JOB ?? "");

export function writeResult(result: object): void {
  writeFileSync(`${readJob().stem}.json`, JSON.stringify(result));
}

const installed = (path: string): string => fileURLToPath(new URL(`node_modules/${path}`, import.meta.url));

/** Runs the specs of the current folder. */
export const PLAYWRIGHT = ["node", installed("@playwright/test/cli.js"), "test"] as const;

export const PLAYWRIGHT_ENV = {
  PATH: process.env.PATH,
  BENCH_JOB: process.env.BENCH_JOB,
  HOME: TMP,
  TMPDIR: TMP,
  // Playwright keeps the compiled tests from one run to the next.
  PWTEST_CACHE_DIR: installed(".cache"),
};

/** Ends this process if a test fails. */
export function runPlaywright(cwd: string, env: Record<string, string> = {}): void {
  const [node, ...args] = PLAYWRIGHT;
  const { status } = spawnSync(node, args, { cwd, stdio: "inherit", env: { ...PLAYWRIGHT_ENV, ...env } });
  if (status !== 0) process.exit(1);
}
