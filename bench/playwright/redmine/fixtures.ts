/** Loads the example's tests, and gives the specs `run`. Only the isolation differs between contenders. */

import { appendFileSync } from "node:fs";
import { test as base, type Page } from "@playwright/test";
import type { Step } from "../forkspec";
import { type Addresses, importTests, runSteps, warmUp } from "../steps";
import { BODIES, job } from "./places";
import { resetStack } from "./reset";
import { restartStack } from "./restart";
import type { Stack } from "./stack";

await importTests(new URL("../../../examples/redmine/forkspec/tests/", import.meta.url));

interface Fixtures {
  run(steps: readonly Step[]): Promise<void>;
}

function runIn(page: Page, addresses: Addresses): Fixtures["run"] {
  return async (steps) => {
    for (const time of await runSteps(steps, page, addresses)) {
      appendFileSync(BODIES, `${JSON.stringify(time)}\n`);
    }
  };
}

/** Under `forkspec run` there is nothing to reset, and every fork inherits the one warm-up. */
const inForks = base.extend<Fixtures>({
  run: async ({ browser, page }, use, { project }) => {
    const addresses = { origin: "http://redmine:3000", database: "postgres://postgres@db:5432/redmine" };
    if (project.name === "login") await warmUp(browser, addresses);
    await use(runIn(page, addresses));
  },
});

const byHand = base.extend<Fixtures, { stack: Stack }>({
  stack: [
    async ({ browser }, use, { parallelIndex: worker }) => {
      const stack = job.isolation === "reset" ? await resetStack(worker, browser) : restartStack(worker);
      await use(stack);
      await stack.close();
    },
    { scope: "worker" },
  ],
  run: async ({ page, stack }, use, { project }) => {
    const isLogin = project.name === "login";
    await (isLogin ? stack.begin?.() : stack.restore());
    await use(runIn(page, stack));
    if (isLogin) await stack.save();
  },
});

export const test = job.isolation === "forks" ? inForks : byHand;
