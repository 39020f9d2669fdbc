import { type Browser, expect } from "forkspec";
import { env } from "../index";

const HOME = "http://web:5173/";

async function enter(page: Browser, label: string, text: string): Promise<void> {
  await page.getByLabel(label).fill(text);
  await page.getByLabel(label).press("Enter");
}

const signedUp = env.test("signs up", async (ctx) => {
  const page = await ctx.browser({ timeout: 30_000 });
  await page.goto(HOME);
  await enter(page, "Your name", "Dana");
  await expect(page.getByRole("heading")).toHaveText("Dana's lists");
  expect(await ctx.svc.db.sql`select name from users`).toEqual([{ name: "Dana" }]);
});

const listed = env.test("starts a list", { dependsOn: signedUp }, async (ctx) => {
  const page = await ctx.browser();
  await enter(page, "New list", "Groceries");
  await expect(page.getByRole("status")).toHaveText("0 to do");
});

const filled = env.test("adds tasks", { dependsOn: listed }, async (ctx) => {
  const page = await ctx.browser();
  for (const [index, title] of ["Tea", "Milk", "Honey"].entries()) {
    await enter(page, "New task", title);
    await expect(page.getByRole("status")).toHaveText(`${index + 1} to do`);
  }
  expect(await ctx.svc.db.sql`select title from tasks`).toHaveLength(3);
});

export const completed = env.test("completes a task", { dependsOn: filled }, async (ctx) => {
  const page = await ctx.browser();
  await page.goto(HOME);
  await page.getByRole("button", { name: "Milk" }).click();
  await expect(page.getByRole("button", { name: "Milk" })).toBeDisabled();
  expect(await page.getByRole("status").textContent()).toMatch(/^1 of 3 done\. /);
  expect(await ctx.svc.db.sql`select title from tasks where done`).toEqual([{ title: "Milk" }]);
});
