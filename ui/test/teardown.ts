/** Ends what test files share. bunfig.toml loads this first, so its hook runs after the last file. */

import { afterAll } from "bun:test";

const jobs = [];

/** The jobs run in reverse order. */
export function atEnd(job) {
  jobs.unshift(job);
}

afterAll(async () => {
  for (const job of jobs) await job();
}, 60_000);
