/** Each test gets a new Postgres on a copy of the data, and a new Redmine. A warm-up would not pay. */

import type { ChildProcess } from "node:child_process";
import { rmSync } from "node:fs";
import { rootOf, system, TMP } from "../images";
import { accepts, databaseUrl, servePostgres, stop, until } from "../servers";
import { job, portOf } from "./places";
import { originOf, type Stack, serveRedmine } from "./stack";

const TEMPLATE = `${TMP}/signed-in`;

export function restartStack(worker: number): Stack {
  const [port, data] = [5432 + worker, `${TMP}/data-${worker}`];
  const database = databaseUrl("redmine", port);
  let running: { postgres: ChildProcess; redmine: ChildProcess } | undefined;

  async function close(): Promise<void> {
    // Postgres shuts down cleanly, so that a copy of its data needs no recovery.
    if (running) await Promise.all([stop(running.redmine, "SIGKILL"), stop(running.postgres, "SIGINT")]);
    running = undefined;
  }

  async function startFrom(folder: string): Promise<void> {
    await close();
    rmSync(data, { recursive: true, force: true });
    system("cp", "-a", folder, data);
    const postgres = await servePostgres(job.redmine, port, { PGDATA: data });
    running = { postgres, redmine: serveRedmine(worker, database) };
    await until(() => accepts(portOf(worker)));
  }

  return {
    origin: originOf(worker),
    database,
    begin: () => startFrom(`${rootOf(job.redmine)}/var/lib/postgresql/data`),
    async save() {
      await close();
      system("cp", "-a", data, TEMPLATE);
    },
    restore: () => startFrom(TEMPLATE),
    close,
  };
}
