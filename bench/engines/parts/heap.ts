/** A leaf's fork of a Node.js service, by the size of its heap. */

import type { Contender, Prepare } from "../bench";
import { forkTimes, prime, runTests } from "../forkspec";
import { heapProject } from "../project";
import { median } from "../results";

export const heap: Prepare<"heap"> = async (bench) => {
  await prime(bench, { project: heapProject(bench, 1), filter: "fills" });

  const contender = (megabytes: number): Contender => {
    const project = heapProject(bench, megabytes);
    return async (stem) => {
      const run = await runTests(bench, { project, fresh: true, jobs: 1 }, stem);
      const leaves = run.tests.filter((test) => test.parent !== null && test.forkMs !== null);
      const request = (path: string, tests = leaves): number =>
        median(
          tests
            .flatMap(({ events }) => events)
            .flatMap((e) => (e.kind === "http" && e.url.endsWith(path) ? (e.durationMs ?? []) : [])),
        );
      const figures = {
        "a leaf's fork": median(forkTimes(run)),
        "the first, which loads the shared memory": run.step("restore")[0] ?? Number.NaN,
        "the dump": Math.max(...run.step("dump")),
        "a first request after it": request("/ping"),
        "reading the heap after it": request("/read"),
        "reading the heap before the dump": request("/read", run.tests.slice(0, 1)),
        "writing the heap after it": request("/write"),
        "writing the heap before the dump": request("/write", run.tests.slice(0, 1)),
      };
      return Object.fromEntries(
        Object.entries(figures).map(([name, ms]) => [`${megabytes} MB: ${name}`, ms]),
      );
    };
  };
  return { contenders: { "100MB": contender(100), "1GB": contender(1000) } };
};
