/** From an edit of a server function in a Vite application to a test's result. */

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Bench, type Contender, type Prepare, ROOT } from "../bench";
import { refusal } from "../forkspec";
import { findImage } from "../images";
import { hotReload, type ViteJob } from "../playwright";
import { viteProject } from "../project";
import { Watch } from "../watch";

const LEAF = "completes a task";
const EDITED = "server/progress.ts";
const PRAISE = "Keep going";
const ORIGINAL = readFileSync(join(ROOT, "bench/vite", EDITED), "utf8");

/** The leaf sees the new words, and passes with any. */
function newEdit(): ViteJob["edit"] {
  const mark = `Well done ${crypto.randomUUID()}`;
  return { path: EDITED, text: ORIGINAL.replace(PRAISE, mark), mark };
}

/** Call it right after a run of the project. */
function reloading(bench: Bench): Contender {
  const [app, db] = [findImage(bench, "app", EDITED), findImage(bench, "db", "data/PG_VERSION")];
  return async (stem) => {
    const { answerMs } = await hotReload(bench, { app, db, leaf: LEAF, edit: newEdit() }, stem);
    return { "Hot reload and Playwright Test": answerMs };
  };
}

/** `project` is the one that `watch` has just started on. */
async function editing(watch: Watch, project: string, label: string): Promise<Contender> {
  const save = (text: string): void => writeFileSync(join(project, EDITED), text);
  const passAfterEdit = async () => {
    const { text, mark } = newEdit();
    save(text);
    const { firstMs, exactMs } = await watch.pass(mark);
    return { [`${label}, to the exact result`]: exactMs, [`${label}, to the first answer`]: firstMs };
  };
  // A provisional answer has no record. So a bug must fail it, to show that it runs what was saved.
  save(ORIGINAL.replace("task.done", "false"));
  const { first, exact } = await watch.round();
  if (first.passed || exact.passed) throw refusal(watch.stem, "the test passed on a broken server");
  await passAfterEdit();
  return passAfterEdit;
}

export const vite: Prepare<"vite"> = async (bench) => {
  const watches: Watch[] = [];
  const end = async (): Promise<void> => void (await Promise.all(watches.map((watch) => watch.end())));
  const start = async (name: string, flags: readonly string[]): Promise<[Watch, string]> => {
    const project = viteProject(bench, name);
    const watch = new Watch(bench, name, project, LEAF, flags);
    watches.push(watch);
    await watch.pass(PRAISE);
    return [watch, project];
  };
  try {
    const plain = await start("vite", []);
    const reload = bench.roundsOf("reload") > 0 ? reloading(bench) : undefined;
    const watch = await editing(...plain, "`--watch`");
    // An older binary may lack the flag.
    const first =
      bench.roundsOf("first") > 0 && !bench.isOlder
        ? await editing(...(await start("vite-first", ["--first-answer"])), "`--first-answer`")
        : undefined;
    return { contenders: { watch, first, reload }, end };
  } catch (error) {
    await end();
    throw error;
  }
};
