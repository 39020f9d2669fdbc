/** Where each worker finds its server and its database, in the baseline's own namespaces. */

/** In memory, and gone with the namespaces. */
export const SCRATCH = "/run";
export const CHROMIUM = `${SCRATCH}/chromium`;
export const STORED_LOGIN = `${SCRATCH}/login.json`;
export const BODIES = `${SCRATCH}/bodies.jsonl`;

export const portOf = (worker: number): number => 3000 + worker;
export const databaseOf = (worker: number): string => `worker${worker}`;
export const urlOf = (database: string): string =>
  `postgres://postgres@127.0.0.1:5432/${database}?sslmode=disable`;
