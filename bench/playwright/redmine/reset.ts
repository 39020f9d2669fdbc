/** Each test gets a copy of the database. Redmine goes on running, and reconnects by itself. */

import { existsSync, writeFileSync } from "node:fs";
import type { Browser } from "@playwright/test";
import postgres from "postgres";
import { SCRATCH } from "../images";
import { databaseUrl } from "../servers";
import { warmUp } from "../steps";
import { databaseOf } from "./places";
import { originOf, type Stack } from "./stack";

const TEMPLATE = "signed_in";

export async function resetStack(worker: number, browser: Browser): Promise<Stack> {
  const name = databaseOf(worker);
  const addresses = { origin: originOf(worker), database: databaseUrl(name) };
  // The login has a worker process of its own, but shares its server with a later one.
  const warm = `${SCRATCH}/warm-${worker}`;
  if (!existsSync(warm)) {
    await warmUp(browser, addresses);
    writeFileSync(warm, "");
  }

  const admin = postgres(databaseUrl("postgres"), { max: 1, onnotice: () => {} });
  return {
    ...addresses,
    async save() {
      await admin`select pg_terminate_backend(pid) from pg_stat_activity where datname = ${name}`;
      await admin.unsafe(`create database ${TEMPLATE} template ${name}`);
    },
    async restore() {
      await admin.unsafe(`drop database ${name} with (force)`);
      await admin.unsafe(`create database ${name} template ${TEMPLATE} strategy file_copy`);
    },
    close: () => admin.end(),
  };
}
