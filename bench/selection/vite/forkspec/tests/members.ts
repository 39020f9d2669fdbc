import { expect } from "forkspec";
import { env } from "../index";

env.test("refuses an unknown card", async (ctx) => {
  const page = await ctx.browser();
  await page.goto("http://web/sign-in");
  await page.getByLabel("Card number").fill("7");
  await page.getByRole("button", { name: "Continue" }).click();
  await expect(page.getByRole("alert")).toHaveText("We don't know that number");
});

env.test("hides the loans from a visitor", async (ctx) => {
  const page = await ctx.browser();
  await page.goto("http://web/loans");
  await expect(page.getByRole("heading")).toHaveText("Sign in");
});

const signedIn = env.test("signs in", async (ctx) => {
  const page = await ctx.browser();
  await page.goto("http://web/sign-in");
  await page.getByLabel("Card number").fill("1001");
  await page.getByRole("button", { name: "Continue" }).click();
  await expect(page.getByRole("link", { name: "Dana's loans" })).toBeVisible();
  await expect(page.getByText("You have no loans.")).toBeVisible();
});

env.test("signs out for good", { dependsOn: signedIn }, async (ctx) => {
  const page = await ctx.browser();
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.reload();
  await expect(page.getByRole("link", { name: "Sign in" })).toBeVisible();
});

const borrowed = env.test("borrows a book", { dependsOn: signedIn }, async (ctx) => {
  const page = await ctx.browser();
  await page.goto("http://web/books/2");
  await page.getByRole("button", { name: "Borrow" }).click();
  await expect(page.getByRole("row")).toContainText("PersuasionDue 1 May");
});

env.test("renews a loan once", { dependsOn: borrowed }, async (ctx) => {
  const page = await ctx.browser();
  await page.getByRole("button", { name: "Renew" }).click();
  await expect(page.getByRole("row")).toContainText("Due 22 May");
  await expect(page.getByRole("button", { name: "Renew" })).toBeDisabled();
});

env.test("returns a book", { dependsOn: borrowed }, async (ctx) => {
  const page = await ctx.browser();
  await page.getByRole("button", { name: "Return" }).click();
  await expect(page.getByText("You have no loans.")).toBeVisible();
});
