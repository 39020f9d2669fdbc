/** Runs the root test once. Every leaf starts from its cookies and its database. */

import { suite } from "../forkspec";
import { test } from "./fixtures";
import { STORED_LOGIN } from "./places";

test("stores a login", async ({ page, run }) => {
  await run(suite.steps.filter((step) => !step.parent));
  await page.context().storageState({ path: STORED_LOGIN });
});
