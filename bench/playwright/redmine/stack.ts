/** A worker's own Redmine and database, for the contenders that isolate tests by hand. */

import type { ChildProcess } from "node:child_process";
import { inImage } from "../images";
import { serve } from "../servers";
import type { Addresses } from "../steps";
import { job, portOf } from "./places";

export interface Stack extends Addresses {
  /** Makes it ready for the login. */
  begin?(): Promise<void>;
  /** Keeps the database as the login left it. */
  save(): Promise<void>;
  /** Goes back to what was kept. */
  restore(): Promise<void>;
  close(): Promise<void>;
}

export const originOf = (worker: number): string => `http://127.0.0.1:${portOf(worker)}`;

export function serveRedmine(worker: number, database: string): ChildProcess {
  const puma = ["puma", "--bind", `tcp://127.0.0.1:${portOf(worker)}`];
  return serve(inImage(job.redmine, "www-data", puma, { DATABASE_URL: database, RAILS_LOG_TO_STDOUT: "1" }));
}
