/** The Redmine tree's paths as flat Playwright specs, with three ways to keep them apart. */

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import type { Prepare } from "../bench";
import { agreement, prime, refusal } from "../forkspec";
import { RedmineSpecs, readBodies } from "../playwright";
import { COLD, ROOT_TEST, redmineProject } from "../project";
import { median } from "../results";

const NO_WAIT_MS = 20;

export const run: Prepare<"run"> = async (bench) => {
  if (bench.isOlder && spawnSync(bench.binary, ["run", "--help"]).status !== 0) {
    console.error("run: the older binary has no such command");
    return { contenders: {} };
  }
  const project = redmineProject(bench, "redmine");
  await prime(bench, { project, filter: ROOT_TEST });
  const specs = await RedmineSpecs.prepare(bench);

  const agree = agreement();
  const checkBodies = (stem: string): void =>
    agree(
      [...readBodies(stem)].map(([name, times]) => `${name} × ${times.length}`),
      stem,
    );

  return {
    contenders: {
      async forks(stem) {
        // The specs warm Redmine up with their own browser, so no fork carries one.
        const flags = ["--project", project, ...COLD, "--no-cache=snapshots", "--verbose"];
        const { wallMs } = await specs.inForks([bench.binary, "run", ...flags], stem);
        checkBodies(stem);
        const log = readFileSync(`${stem}.log`, "utf8");
        const logged = (pattern: RegExp): number[] => [...log.matchAll(pattern)].map(([, ms]) => Number(ms));
        const [bootMs, ...later] = logged(/booted the environment in (\d+) ms/g);
        if (bootMs === undefined || later.length > 0) throw refusal(stem, "it did not boot exactly once");
        const waits = logged(/a test waited (\d+) ms for its fork/g);
        return {
          "`forkspec run`, with its boot": wallMs,
          "`forkspec run`, after its boot": wallMs - bootMs,
          "A test's wait for its fork": median(waits),
          [`Waits under ${NO_WAIT_MS} ms, %`]:
            (100 * waits.filter((ms) => ms < NO_WAIT_MS).length) / waits.length,
        };
      },

      async reset(stem) {
        const { wallMs, serversMs } = await specs.byHand("reset", stem);
        checkBodies(stem);
        return {
          "A database reset, with its servers' start": wallMs,
          "A database reset, on running servers": wallMs - serversMs,
        };
      },

      async restart(stem) {
        const { wallMs } = await specs.byHand("restart", stem);
        checkBodies(stem);
        return { "A restart for each test": wallMs };
      },
    },
  };
};
