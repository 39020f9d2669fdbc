// Each test takes the guestbook for its own. On a shared stack, they see each other's entries.

import { expect, test } from "@playwright/test";
import { Client } from "pg";

for (const author of ["Ada", "Grace"]) {
  test(`${author} signs`, async ({ page }) => {
    await page.goto("/");
    await page.getByLabel("Name").fill(author);
    await page.getByRole("button", { name: "Sign" }).click();
    await expect(page.getByRole("listitem")).toHaveText(["The host", author]);
  });
}

test("an emptied book shows nobody", async ({ page }) => {
  const db = new Client("postgres://postgres@localhost/postgres");
  await db.connect();
  const { rowCount } = await db.query("delete from entries");
  await db.end();
  expect(rowCount).toBe(1);
  await page.goto("/");
  await expect(page.getByRole("listitem")).toHaveCount(0);
});
