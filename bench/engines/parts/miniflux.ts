/** A light suite: API tests on Miniflux, with the Redmine tree's parents and children. */

import { spawnSync } from "node:child_process";
import type { Bench, Contender, Prepare } from "../bench";
import { prime, type Request, type Run, refusal, runTests, type TestRecord, variables } from "../forkspec";
import { Problem } from "../problem";
import { minifluxProject, redmineProject } from "../project";
import type { Row } from "../suite/row";

/** About the mean of the Redmine tree. */
const QUERIES = 2;

/** That many copies of the tree, side by side. */
function forest(bench: Bench, copies: number): Row[] {
  const project = redmineProject(bench, "redmine-list");
  const list = spawnSync(bench.binary, ["list", "--json", "--project", project], {
    encoding: "utf8",
    env: variables(bench),
  });
  if (list.status !== 0) throw new Problem("the Redmine tree could not be listed", list.stderr.trim());
  const tests: Pick<TestRecord, "id" | "parent">[] = JSON.parse(list.stdout).tests;
  return Array.from({ length: copies }, (_, copy) =>
    tests.map(({ parent }) => ({
      parent: parent === null ? null : copy * tests.length + tests.findIndex(({ id }) => id === parent),
      queries: QUERIES,
    })),
  ).flat();
}

function runner(
  bench: Bench,
  copies: number,
): { project: string; run(how: Partial<Request>, stem: string): Promise<Run> } {
  const rows = forest(bench, copies);
  const project = minifluxProject(bench, rows);
  return {
    project,
    async run(how, stem) {
      const run = await runTests(bench, { project, ...how }, stem);
      if (run.tests.length !== rows.length)
        throw refusal(stem, `${run.tests.length} tests ran, not ${rows.length}`);
      return run;
    },
  };
}

export const scale: Prepare<"scale"> = async (bench) => {
  const [small, large] = [runner(bench, 1), runner(bench, 10)];
  await prime(bench, { project: small.project, filter: "^0: " });

  const contender =
    ({ run }: typeof small): Contender =>
    async (stem) => {
      const { tests, wallMs, machineMb, runnerMb } = await run({ fresh: true }, stem);
      return {
        [`${tests.length} tests`]: wallMs,
        [`${tests.length} tests: peak memory, MB`]: machineMb,
        [`${tests.length} tests: the runner's peak memory, MB`]: runnerMb,
      };
    };
  return { contenders: { small: contender(small), large: contender(large) } };
};

export const light: Prepare<"light"> = async (bench) => {
  const { project, run } = runner(bench, 1);
  await prime(bench, { project, filter: "^0: " });
  return {
    contenders: {
      criu: async (stem) => ({ "`criu`, with its boot": (await run({ fresh: true }, stem)).wallMs }),
      replay: async (stem) => ({ "`replay`": (await run({ engine: "replay" }, stem)).wallMs }),
    },
  };
};
