/** The full run of each change. What a change breaks doesn't depend on the binary, so runs are kept. */

import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Edit } from "./changes";
import type { Run } from "./copies";
import { digest } from "./digest";
import type { Conditions } from "./results";

export interface FullRun extends Run {
  /** Whether this binary made it. If not, its times are compared with nothing. */
  timed: boolean;
}

export class Oracle {
  constructor(
    private readonly dir: string,
    private readonly conditions: Pick<Conditions, "project" | "binary">,
  ) {
    mkdirSync(dir, { recursive: true });
  }

  private file({ writes }: Edit): string {
    return join(this.dir, `${digest(JSON.stringify([this.conditions.project, writes]))}.json`);
  }

  recall(edit: Edit): FullRun | undefined {
    if (!existsSync(this.file(edit))) return undefined;
    const { binary, statuses, ...run } = JSON.parse(readFileSync(this.file(edit), "utf8"));
    return { ...run, statuses: new Map(statuses), timed: binary === this.conditions.binary };
  }

  keep(edit: Edit, run: Run): FullRun {
    const file = this.file(edit);
    const { binary } = this.conditions;
    writeFileSync(`${file}.new`, JSON.stringify({ ...run, binary, statuses: [...run.statuses] }));
    renameSync(`${file}.new`, file);
    return { ...run, timed: true };
  }
}
