/** The projects that are timed. Each is a copy, so the benchmark may edit it. */

import { cpSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Bench, ROOT } from "./bench";
import type { Row } from "./suite/row";

export const ROOT_TEST = "^signs in$";
/** Leaves out the example's warm-up. Replay boots for every leaf, where that costs more than it saves. */
export const COLD = ["--env", "COLD=1"];

function copy(bench: Bench, name: string, from: string, leftOut: readonly string[] = []): string {
  const into = join(bench.out, "projects", name);
  // A suite's tsconfig.json leads to the SDK's sources.
  const unwanted = [".forkspec", "node_modules", "forkspec/tsconfig.json", ...leftOut];
  rmSync(into, { recursive: true, force: true });
  cpSync(from, into, {
    recursive: true,
    filter: (path) => !unwanted.some((end) => path.endsWith(`/${end}`)),
  });
  return into;
}

export function redmineProject(bench: Bench, name: string): string {
  return copy(bench, name, join(ROOT, "examples/redmine"));
}

export function viteProject(bench: Bench, name: string): string {
  return copy(bench, name, join(ROOT, "bench/vite"));
}

export function heapProject(bench: Bench, megabytes: number): string {
  const project = copy(bench, `heap-${megabytes}`, join(import.meta.dir, "heap"));
  writeFileSync(join(project, "megabytes"), String(megabytes));
  return project;
}

/** The Miniflux example's helpers, with the benchmark's environment and a test for each row. */
export function minifluxProject(bench: Bench, rows: readonly Row[]): string {
  const project = copy(bench, `miniflux-${rows.length}`, join(ROOT, "examples/miniflux"), ["tests"]);
  cpSync(join(import.meta.dir, "suite"), join(project, "forkspec"), { recursive: true });
  writeFileSync(join(project, "forkspec/shape.json"), JSON.stringify(rows));
  return project;
}
