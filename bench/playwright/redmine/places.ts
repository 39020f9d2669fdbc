/** What the scripts, the specs and the workers of one run share. */

import type { RedmineJob } from "../../engines/playwright";
import { SCRATCH } from "../images";
import { readJob } from "../job";

export const job = readJob<RedmineJob>();

export const STORED_LOGIN = `${SCRATCH}/login.json`;
export const BODIES = `${job.stem}.jsonl`;

export const portOf = (worker: number): number => 3000 + worker;
export const databaseOf = (worker: number): string => `worker${worker}`;
