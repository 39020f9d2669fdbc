/** One fork of Redmine with its browser, on an otherwise idle machine. */

import { readFileSync, writeFileSync } from "node:fs";
import type { Prepare } from "../bench";
import { forkTimes, prime, runTests } from "../forkspec";
import { COLD, ROOT_TEST, redmineProject } from "../project";
import { median } from "../results";

/** Siblings, so all but one are restored from the same snapshot. */
const LEAVES = "^(locks|watches|renames|deletes) the page$";

export const fork: Prepare = async (bench) => {
  const project = redmineProject("redmine");
  await prime(bench, { project, filter: ROOT_TEST });

  return {
    contenders: {
      async boot(stem) {
        const run = await runTests(
          bench,
          { project, engine: "replay", filter: ROOT_TEST, flags: COLD },
          stem,
        );
        return { "Redmine's boot": median(run.step("boot")) };
      },

      async fork(stem) {
        const run = await runTests(bench, { project, filter: LEAVES, jobs: 1 }, stem);
        return { "A fork, until its test can start": median(forkTimes(run)) };
      },

      async bare(stem) {
        // With this variable, the runner makes every fork twice and writes both times to the file.
        const env = { FORKSPEC_BENCH_RESTORE: `${stem}.jsonl` };
        writeFileSync(`${stem}.jsonl`, "");
        await runTests(bench, { project, filter: LEAVES, jobs: 1, env }, stem);
        const lines = readFileSync(`${stem}.jsonl`, "utf8").match(/.+/g) ?? [];
        const pairs = lines.map((line): Record<string, number> => JSON.parse(line));
        const mean = (field: string): number =>
          pairs.reduce((sum, pair) => sum + (pair[field] ?? Number.NaN), 0) / pairs.length;
        return {
          "Bare `criu restore`": mean("bare_ms"),
          "A fork of the same images": mean("fork_ms"),
          "The images, MB": mean("bytes") / 1e6,
        };
      },
    },
  };
};
