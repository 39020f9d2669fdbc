/** The browser's side of coverage. */

import { unwatched } from "../../core/reads/journal";
import { COVERAGE_LOG, type CoverageRecord } from "../../core/wire";

/** Past this, scripts count whole. It allows for a machine that is busy with builds. */
export const ANSWER_MS = 5000;

/** A script that a service sent. */
export interface LoadedScript {
  url: string;
  /** The file with its text. Undefined if the browser no longer had it. */
  source: Promise<string | undefined>;
}

export function log(record: Pick<CoverageRecord, "type"> & Partial<CoverageRecord>): void {
  unwatched.appendFileSync(COVERAGE_LOG, `${JSON.stringify(record)}\n`);
}
