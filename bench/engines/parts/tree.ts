/** The Redmine tree on `criu`, `replay` and Playwright Test, and its floor. */

import type { Contender, Figures, Prepare } from "../bench";
import { agreement, forkTimes, prime, type Request, type Run, refusal, runTests } from "../forkspec";
import { RedmineSpecs, readBodies } from "../playwright";
import { Problem } from "../problem";
import { COLD, ROOT_TEST, redmineProject, redmineWithStart } from "../project";
import { median } from "../results";
import { departure } from "../shape";

export const tree: Prepare<"tree"> = async (bench) => {
  const { filter, shape, jobs } = bench;
  const project = redmineProject(bench, "redmine");
  await prime(bench, { project, filter: ROOT_TEST });
  const started = bench.isOlder || bench.roundsOf("clock") === 0 ? undefined : redmineWithStart(bench);
  if (started !== undefined) await prime(bench, { project: started, filter: ROOT_TEST });
  const specs = bench.roundsOf("playwright") > 0 ? await RedmineSpecs.prepare(bench) : undefined;

  const agree = agreement();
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

  const playwright =
    (specs: RedmineSpecs): Contender =>
    async (stem) => {
      const { wallMs, serversMs } = await specs.byHand("reset", stem);
      const bodies = readBodies(stem);
      agree([...bodies.keys()], stem);
      return {
        "Playwright Test, with its servers' start": wallMs,
        "Playwright Test, on running servers": wallMs - serversMs,
        "The floor": [...bodies.values()].reduce((sum, times) => sum + Math.min(...times), 0) / jobs,
      };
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
          "`criu`: peak memory, MB": criu.machineMb,
        };
      },

      "no-traffic": bench.isOlder
        ? undefined
        : async (stem) => ({
            "`criu`, reading no traffic": (
              await run({ fresh: true, env: { FORKSPEC_NO_TRAFFIC: "1" } }, stem)
            ).wallMs,
          }),

      clock:
        started === undefined
          ? undefined
          : async (stem) => ({
              "`criu`, under `clock.start`": (await run({ project: started, fresh: true }, stem)).wallMs,
            }),

      async stored(stem) {
        // The contender above drops the stored boot.
        await prime(bench, { project, filter: ROOT_TEST });
        const stored = await run({}, stem);
        if (stored.step("boot").length > 0) throw refusal(stem, "it did not use the stored boot");
        return { "`criu`, from a stored boot": stored.wallMs };
      },

      playwright: specs && playwright(specs),

      async replay(stem) {
        const replay = await run({ engine: "replay", flags: COLD }, stem);
        return { "`replay`": replay.wallMs, ...steps("replay", replay) };
      },
    },
  };
};
