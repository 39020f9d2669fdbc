/** Finds the files that forkspec has just run, so that Playwright Test's servers run the very same. */

import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Bench } from "./bench";
import { Problem } from "./problem";

export interface Image {
  name: string;
  folder: string;
  env: [string, string][];
  workdir: string;
}

const entries = (folder: string): string[] => readdirSync(folder).map((name) => join(folder, name));

const newestFirst = (paths: string[]): string[] =>
  paths.sort((a, b) => statSync(b).mtimeMs - statSync(a).mtimeMs);

function lost(cache: string, what: string): never {
  throw new Problem(`${cache} has no ${what}`, "don't prune the cache during the benchmark");
}

/**
 * The last image to be used that has `file` in its working directory. The cache dates an image's
 * lock whenever it is used, so call this right after a run.
 */
export function findImage({ cache }: Bench, name: string, file: string): Image {
  const images: { id: string; config: Pick<Image, "env" | "workdir"> }[] = entries(
    join(cache, "images/2/records"),
  ).map((record) => JSON.parse(readFileSync(record, "utf8")).image);
  const locks = entries(join(cache, "disk/images")).filter((path) => path.endsWith(".lock"));
  for (const folder of newestFirst(locks).map((lock) => lock.slice(0, -".lock".length))) {
    const { env = [], workdir } = images.find(({ id }) => folder.includes(id))?.config ?? {};
    if (workdir && existsSync(join(folder, workdir, file))) return { name, folder, env, workdir };
  }
  return lost(cache, `image with ${file}`);
}

/** The harness's image, in the toolbox that was used last. */
export function findChromium({ cache }: Bench): string {
  const toolboxes = entries(join(cache, "toolbox")).filter((path) => statSync(path).isDirectory());
  return (
    newestFirst(toolboxes)
      .flatMap((toolbox) => newestFirst(entries(toolbox)))
      .find((part) => existsSync(`${part}/usr/lib/chromium/chromium-headless-shell`)) ??
    lost(cache, "Chromium")
  );
}
