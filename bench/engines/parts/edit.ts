/** From an edit of the deepest leaf to its result. */

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Prepare } from "../bench";
import { prime, refusal, runTests } from "../forkspec";
import { COLD, redmineProject } from "../project";
import { passedWith, Watch } from "../watch";

const LEAF = "reopens the bug";
const filter = `^${LEAF}$`;

/** Changes the note that the leaf types and then looks for, and gives the new one. */
function editLeaf(project: string): string {
  const file = join(project, "forkspec/tests/reopen.ts");
  const note = `It stuck again, ${crypto.randomUUID()}`;
  writeFileSync(file, readFileSync(file, "utf8").replace(/const note = ".*"/, `const note = "${note}"`));
  return note;
}

export const edit: Prepare<"edit"> = async (bench) => {
  const [project, watched] = [redmineProject(bench, "redmine"), redmineProject(bench, "redmine-watched")];
  await prime(bench, { project, filter, reuse: true });
  const first = editLeaf(watched);
  const watch = new Watch(bench, "edit", watched, LEAF);
  await watch.pass(first);

  return {
    contenders: {
      async watch() {
        const { exactMs } = await watch.pass(editLeaf(watched));
        return { "`--watch`, from save to result": exactMs };
      },

      async reuse(stem) {
        const note = editLeaf(project);
        const { wallMs, tests } = await runTests(bench, { project, filter, reuse: true }, stem);
        if (!passedWith(tests, LEAF, note)) throw refusal(stem, "the edited test did not run");
        return {
          "`--filter --reuse`": wallMs,
          "The leaf's own time": tests.at(-1)?.durationMs ?? Number.NaN,
        };
      },

      async replay(stem) {
        const { wallMs } = await runTests(bench, { project, filter, engine: "replay", flags: COLD }, stem);
        return { "`--engine replay --filter`": wallMs };
      },
    },
    end: () => watch.end(),
  };
};
