/** The leaf as one test, with its ancestors as its first steps. */

import { expect, test } from "@playwright/test";
import type { ViteJob } from "../../engines/playwright";
import { suite } from "../forkspec";
import { readJob, writeResult } from "../job";
import { databaseUrl, until } from "../servers";
import { importTests, pathTo, runSteps } from "../steps";
import { serverPid } from "./api";

await importTests(new URL("../../vite/forkspec/tests/", import.meta.url));
const { leaf, edit } = readJob<ViteJob>();
// The run that warms the servers up has neither.
const { SAVED_AT, OLD_PID } = process.env;

test(leaf, async ({ page }) => {
  await until(async () => ![undefined, Number(OLD_PID)].includes(await serverPid()));
  const path = suite.steps.filter(({ name }) => name === leaf).flatMap(pathTo);
  await runSteps(path, page, { origin: "http://127.0.0.1:5173", database: databaseUrl("postgres") });
  if (!SAVED_AT) return;
  writeResult({ answerMs: Date.now() - Number(SAVED_AT) });
  await expect(page.getByRole("status")).toContainText(edit.mark);
});
