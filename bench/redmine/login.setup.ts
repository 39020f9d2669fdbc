/** Runs the root test once. Every leaf starts from its cookies and its database. */

import { test } from "./fixtures";
import { suite } from "./forkspec";
import { STORED_LOGIN } from "./places";

test("stores a login", async ({ page, server }) => {
  await server.run(
    suite.steps.filter((step) => !step.parent),
    page,
  );
  await page.context().storageState({ path: STORED_LOGIN });
  await server.saveTemplate();
});
