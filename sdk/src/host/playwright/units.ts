/** Which tests share a fork. */

import type { Isolation } from "../../core/wire";
import { type Job, suitesOf, type Test } from "./internals";

/** Gives each test the id of the first in its unit. They must have their suites up to the root. */
export function findUnits(tests: readonly Test[], isolate: Isolation): Map<Test, string> {
  const firsts = new Map<unknown, string>();
  return new Map(
    tests.map((test) => {
      const unit = unitOf(test, isolate);
      if (!firsts.has(unit)) firsts.set(unit, test.id);
      return [test, firsts.get(unit) ?? test.id];
    }),
  );
}

/** Only the tests of one job can share a fork. */
export function joinByFile(jobs: readonly Job[]): Job[] {
  const joined = new Map<string, Job>();
  for (const job of jobs) {
    const key = `${job.workerHash} ${job.requireFile}`;
    const { tests = [], locks = [] } = joined.get(key) ?? {};
    joined.set(key, { ...job, tests: [...tests, ...job.tests], locks: [...locks, ...(job.locks ?? [])] });
  }
  return [...joined.values()];
}

/** As Playwright decides what it may run in parallel. */
function unitOf(test: Test, isolate: Isolation): unknown {
  const suites = suitesOf(test);
  const [_root, _project, file] = suites;
  if (isolate !== "auto") return isolate === "file" ? file : test;
  if (!suites.some((suite) => suite._parallelMode === "parallel")) return file;
  return (
    suites.find((suite) => suite._parallelMode === "serial" || suite._parallelMode === "default") ?? test
  );
}
