/** The Redmine tree on `criu`, `replay` and Playwright Test, and its floor. */

import type { Figures, Prepare } from "../bench";
import { forkTimes, prime, type Request, type Run, refusal, runTests } from "../forkspec";
import { findImages, runPlaywright } from "../playwright";
import { Problem } from "../problem";
import { COLD, ROOT_TEST, redmineProject } from "../project";
import { median } from "../results";
import { departure } from "../shape";

export const tree: Prepare = async (bench) => {
  const { filter, shape, jobs } = bench;
  const project = redmineProject("redmine");
  await prime(bench, { project, filter: ROOT_TEST });
  const images = findImages();
  await runPlaywright({ jobs: 1, filter: "^adds a status$" }, images, `${project}-playwright`);

  let ran: string | undefined;
  /** Every contender must have run the same tests. */
  const agree = (names: string[], stem: string): void => {
    ran ??= names.sort().join("\n");
    if (ran !== names.sort().join("\n")) throw refusal(stem, "it ran other tests than the first contender");
  };

  const run = async (request: Partial<Request>, stem: string): Promise<Run> => {
    const run = await runTests(bench, { project, filter, ...request }, stem);
    agree(
      run.tests.map(({ name }) => name),
      stem,
    );
    const flaw = shape && departure(run.tests, shape.rows);
    if (flaw)
      throw new Problem(`examples/redmine lacks the shape of ${shape.file}: ${flaw}`, `see ${stem}.json`);
    return run;
  };

  const steps = (engine: string, run: Run): Figures => {
    const times = {
      "a boot": run.step("boot"),
      "a dump": run.step("dump"),
      "a fork": forkTimes(run),
      "a test": run.tests.map((test) => test.durationMs),
    };
    const made = Object.entries(times).filter(([, all]) => all.length > 0);
    return Object.fromEntries(made.map(([name, all]) => [`\`${engine}\`: ${name}`, median(all)]));
  };

  return {
    contenders: {
      async criu(stem) {
        const criu = await run({ fresh: true }, stem);
        return {
          "`criu`, with its boot": criu.wallMs,
          "`criu`, after its boot": criu.wallMs - median(criu.step("boot")),
          ...steps("criu", criu),
          "`criu`: the tests' own time, over the workers":
            criu.tests.reduce((sum, test) => sum + test.durationMs, 0) / jobs,
          "`criu`: the runner's peak memory, MB": criu.runnerMb,
        };
      },

      async playwright(stem) {
        const { wallMs, serversMs, bodies } = await runPlaywright(bench, images, stem);
        agree([...bodies.keys()], stem);
        return {
          "Playwright Test, with its servers' start": wallMs,
          "Playwright Test, on running servers": wallMs - serversMs,
          "The floor": [...bodies.values()].reduce((sum, times) => sum + Math.min(...times), 0) / jobs,
        };
      },

      async replay(stem) {
        const replay = await run({ engine: "replay", flags: COLD }, stem);
        return { "`replay`": replay.wallMs, ...steps("replay", replay) };
      },
    },
  };
};
