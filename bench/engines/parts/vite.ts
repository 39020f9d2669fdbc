/** From an edit of a server function in a Vite application to a test's result. */

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Bench, Contender, Prepare } from "../bench";
import { refusal } from "../forkspec";
import { findImage } from "../images";
import { hotReload, type ViteJob } from "../playwright";
import { viteProject } from "../project";
import { Watch } from "../watch";

const LEAF = "completes a task";
const EDITED = "server/progress.ts";
const PRAISE = "Keep going";

/** Call it right after a run of the project as it is. */
function reloading(bench: Bench, newEdit: () => ViteJob["edit"]): Contender {
  const [app, db] = [findImage(bench, "app", EDITED), findImage(bench, "db", "data/PG_VERSION")];
  return async (stem) => {
    const { answerMs } = await hotReload(bench, { app, db, leaf: LEAF, edit: newEdit() }, stem);
    return { "Hot reload and Playwright Test": answerMs };
  };
}

export const vite: Prepare<"vite"> = async (bench) => {
  const project = viteProject(bench);
  const original = readFileSync(join(project, EDITED), "utf8");
  /** The leaf sees the new words, and passes with any. */
  const newEdit = (): ViteJob["edit"] => {
    const mark = `Well done ${crypto.randomUUID()}`;
    return { path: EDITED, text: original.replace(PRAISE, mark), mark };
  };
  const save = (text: string): void => writeFileSync(join(project, EDITED), text);

  const watch = new Watch(bench, "vite", project, LEAF);
  const passAfterEdit = () => {
    const { text, mark } = newEdit();
    save(text);
    return watch.pass(mark);
  };
  try {
    await watch.pass(PRAISE);
    const reload = bench.roundsOf("reload") > 0 ? reloading(bench, newEdit) : undefined;

    // A provisional answer has no record. So a bug must fail it, to show that it runs what was saved.
    save(original.replace("task.done", "false"));
    const { first, exact } = await watch.round();
    if (first.passed || exact.passed) throw refusal(watch.stem, "the test passed on a broken server");
    await passAfterEdit();

    return {
      contenders: {
        async watch() {
          const { firstMs, exactMs } = await passAfterEdit();
          return { "`--watch`, to the exact result": exactMs, "`--watch`, to the first answer": firstMs };
        },
        reload,
      },
      end: () => watch.end(),
    };
  } catch (error) {
    await watch.end();
    throw error;
  }
};
