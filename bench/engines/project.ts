/** The projects that are timed. Each is a copy, so the benchmark may edit it. */

import { cpSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { OUT, ROOT } from "./bench";
import type { Row } from "./suite/row";

export const ROOT_TEST = "^signs in$";
/** Replay boots for every leaf, where the example's warm-up costs more than it saves. */
export const COLD = ["--env", "COLD=1"];

function copy(name: string, from: string, leftOut: readonly string[] = []): string {
  const into = join(OUT, "projects", name);
  const unwanted = [".forkspec", "tsconfig.json", ...leftOut];
  rmSync(into, { recursive: true, force: true });
  cpSync(from, into, { recursive: true, filter: (path) => !unwanted.includes(basename(path)) });
  return into;
}

export function redmineProject(name: string): string {
  return copy(name, join(ROOT, "examples/redmine"));
}

export function heapProject(megabytes: number): string {
  const project = copy(`heap-${megabytes}`, join(import.meta.dir, "heap"));
  writeFileSync(join(project, "megabytes"), String(megabytes));
  return project;
}

/** The Miniflux example's helpers, with the benchmark's environment and a test for each row. */
export function minifluxProject(rows: readonly Row[]): string {
  const project = copy(`miniflux-${rows.length}`, join(ROOT, "examples/miniflux"), ["tests"]);
  cpSync(join(import.meta.dir, "suite"), join(project, "forkspec"), { recursive: true });
  writeFileSync(join(project, "forkspec/shape.json"), JSON.stringify(rows));
  return project;
}
