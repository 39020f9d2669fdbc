/** One fork of Redmine with its browser, on an otherwise idle machine. */

import { readFileSync } from "node:fs";
import type { Bench, Contender, Prepare } from "../bench";
import { forkTimes, prime, type Request, refusal, runTests } from "../forkspec";
import { COLD, ROOT_TEST, redmineProject, redmineWithMoves } from "../project";
import { median } from "../results";

/** Siblings, so all but one are restored from the same snapshot. */
const LEAVES = "^(locks|watches|renames|deletes) the page$";
/** Three as well: from a stored state, every sibling is restored. */
const RESTORED = ["locks", "watches", "renames"];

const mean = (values: number[]): number => values.reduce((sum, value) => sum + value, 0) / values.length;

/** The means of a run's restores: CRIU's part, which each logs, and the whole. */
async function restores(bench: Bench, request: Request, stem: string) {
  const run = await runTests(bench, request, stem);
  const logged = [...readFileSync(`${stem}.log`, "utf8").matchAll(/ bytes=(\d+) criu_ms=(\d+)/g)];
  const bytes = Number(logged[0]?.[1]);
  if (logged.length !== RESTORED.length || logged.some((line) => Number(line[1]) !== bytes)) {
    throw refusal(stem, "the leaves were not all restored from one stored state");
  }
  return { bytes, criuMs: mean(logged.map((line) => Number(line[2]))), wholeMs: mean(run.step("restore")) };
}

function move(bench: Bench): Contender {
  const project = redmineWithMoves(bench);
  return async (stem) => {
    const run = await runTests(bench, { project, filter: "^moves by", jobs: 1 }, stem);
    const moves = run.tests.flatMap((test) => test.events).filter((event) => event.kind === "clock");
    return {
      "A move of the clock": median(moves.map((event) => event.durationMs ?? Number.NaN)),
      "The dump and a restore before it":
        (run.step("dump").at(-1) ?? Number.NaN) + median(run.step("restore")),
    };
  };
}

export const fork: Prepare<"fork"> = async (bench) => {
  const project = redmineProject(bench, "redmine");
  await prime(bench, { project, filter: ROOT_TEST });
  const filter = `^(${RESTORED.join("|")}) the page$`;
  const stored: Request = { project, filter, reuse: true, jobs: 1, flags: ["--verbose"] };
  let isPlainFirst = false;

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
        return {
          "A fork, until its test can start": median(forkTimes(run)),
          "A dump": run.step("dump").at(-1) ?? Number.NaN,
        };
      },

      move: bench.isOlder ? undefined : move(bench),

      async bare(stem) {
        // Stores the parent's end, so that both runs restore the very same images.
        await prime(bench, stored);
        const plain = () =>
          restores(bench, { ...stored, env: { FORKSPEC_CRIU_PLAIN: "1" } }, `${stem}-plain`);
        isPlainFirst = !isPlainFirst;
        const first = isPlainFirst ? await plain() : undefined;
        const forks = await restores(bench, stored, stem);
        const bare = first ?? (await plain());
        if (bare.bytes !== forks.bytes) throw refusal(stem, "the two runs restored different images");
        return {
          "Bare `criu restore`": bare.criuMs,
          "A fork of the same images": forks.wholeMs,
          "The images, MB": forks.bytes / 1e6,
        };
      },
    },
  };
};
