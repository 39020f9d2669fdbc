/** The projects that are timed. Each is a copy, so the benchmark may edit it. */

import { appendFileSync, cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Bench, ROOT } from "./bench";
import { Problem } from "./problem";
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

/** It boots at a fixed time, so that every process is traced from the start. */
export function redmineWithStart(bench: Bench): string {
  const project = redmineProject(bench, "redmine-start");
  const [file, name] = [join(project, "forkspec/index.ts"), 'name: "redmine",'];
  const source = readFileSync(file, "utf8");
  if (!source.includes(name))
    throw new Problem(`examples/redmine no longer says ${name}`, `mend ${import.meta.path}`);
  writeFileSync(file, source.replace(name, `${name} clock: { start: "2026-01-15T09:00:00Z" },`));
  return project;
}

/** Its wiki's leaves get three siblings, each of which moves its fork's clock for the first time. */
export function redmineWithMoves(bench: Bench): string {
  const project = redmineProject(bench, "redmine-moves");
  const moves = `for (const days of [1, 2, 3])
    env.test(\`moves by \${days}d\`, { dependsOn: published }, (ctx) => ctx.clock.advance(\`\${days}d\`));`;
  appendFileSync(join(project, "forkspec/tests/wiki.ts"), moves);
  return project;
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
