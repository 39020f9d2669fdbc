/** The project that is timed: the example's environment, with the benchmark's tests for its own. */

import { cpSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Row } from "./suite/row";

/** A suite can't import from outside its project, so the two are copied into one folder. */
export function assembleProject(example: string, rows: readonly Row[], into: string): void {
  const leftOut = [".forkspec", "forkspec/tests", "forkspec/tsconfig.json"].map((path) =>
    join(example, path),
  );
  rmSync(into, { recursive: true, force: true });
  cpSync(example, into, { recursive: true, filter: (path) => !leftOut.includes(path) });
  cpSync(join(import.meta.dir, "suite"), join(into, "forkspec"), { recursive: true });
  writeFileSync(join(into, "forkspec/shape.json"), JSON.stringify(rows));
}
