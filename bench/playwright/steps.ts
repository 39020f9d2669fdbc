/** Runs a forkspec suite's tests as the steps of one Playwright test. */

import { readdirSync } from "node:fs";
import { type Browser, expect, type Page } from "@playwright/test";
import postgres from "postgres";
import { type Step, suite } from "./forkspec";

/** Where a test finds the application, whatever name it asks for, and the database. */
export interface Addresses {
  origin: string;
  database: string;
}

export async function importTests(folder: URL): Promise<void> {
  for (const file of readdirSync(folder)) await import(new URL(file, folder).href);
}

export const pathTo = (step: Step): Step[] => (step.parent ? [...pathTo(step.parent), step] : [step]);

/** Runs the steps in one page and on one SQL connection, and gives how long each took by itself. */
export async function runSteps(
  steps: readonly Step[],
  page: Page,
  { origin, database }: Addresses,
): Promise<{ name: string; ms: number }[]> {
  const client = postgres(database, { max: 1, fetch_types: false, prepare: false });
  const sql = async (query: TemplateStringsArray, ...values: never[]): Promise<object[]> => [
    ...(await client(query, ...values)),
  ];
  const results = new Map<Step | undefined, unknown>();
  // What the suites use of forkspec's `ctx`.
  const context = {
    browser: () => page,
    fetch: (url: string, init: RequestInit) => fetch(url.replace(new URL(url).origin, origin), init),
    poll: (_label: string, probe: () => Promise<unknown>) =>
      expect(probe).toPass({ intervals: [10, 20, 50, 100] }),
    svc: { db: { sql } },
    of: (step: Step | undefined): unknown => results.get(step),
  };
  const times = [];
  try {
    for (const step of steps) {
      const start = performance.now();
      results.set(step, await step.body({ ...context, parent: context.of(step.parent) }));
      times.push({ name: step.name, ms: performance.now() - start });
    }
  } finally {
    await client.end();
  }
  return times;
}

/** Runs the environment's `setup`, in a page of its own. */
export async function warmUp(browser: Browser, addresses: Addresses): Promise<void> {
  const page = await browser.newPage();
  await runSteps(suite.setup ? [suite.setup] : [], page, addresses);
  await page.close();
}
