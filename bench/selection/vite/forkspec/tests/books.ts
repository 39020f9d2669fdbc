import { expect } from "forkspec";
import { env } from "../index";

const catalogue = env.test("lists the catalogue", async (ctx) => {
  const page = await ctx.browser();
  await page.goto("http://web/books");
  await expect(page.getByRole("status")).toHaveText("6 books");
  await expect(page.getByRole("article")).toHaveCount(4);
  await expect(page.locator(".shelf")).toHaveCSS("display", "grid");
});

env.test("turns the pages", { dependsOn: catalogue }, async (ctx) => {
  const page = await ctx.browser();
  await page.getByRole("button", { name: "Next" }).click();
  await expect(page.getByRole("heading", { level: 2 })).toHaveText(["Frankenstein", "Kidnapped"]);
  await page.getByRole("button", { name: "Previous" }).click();
  await expect(page.getByRole("navigation")).toContainText("Page 1 of 2");
});

env.test("keeps a search over a reload", { dependsOn: catalogue }, async (ctx) => {
  const page = await ctx.browser();
  await page.getByLabel("Search").fill(" Austen ");
  await page.getByLabel("Search").press("Enter");
  await expect(page.getByRole("status")).toHaveText("2 books");
  await page.reload();
  await expect(page.getByRole("heading", { level: 2 })).toHaveText(["Emma", "Persuasion"]);
});

const book = env.test("shows a book", async (ctx) => {
  const page = await ctx.browser();
  await page.goto("http://web/books/1");
  await expect(page.getByRole("main")).toContainText("Jane Austen, 18152 on the shelf");
  await expect(page.getByRole("blockquote")).toHaveText("★★★★☆ Sharp and funny");
});

env.test("publishes a review", { dependsOn: book }, async (ctx) => {
  const page = await ctx.browser();
  await page.getByRole("button", { name: "Write a review" }).click();
  await page.getByRole("button", { name: "Publish" }).click();
  await expect(page.getByRole("alert")).toHaveText("Write a few words");
  await page.getByLabel("Your review").fill("Too long");
  await page.getByRole("button", { name: "Publish" }).click();
  await expect(page.getByRole("heading", { level: 2 })).toHaveText("2 reviews");
  await expect(page.getByRole("blockquote").last()).toHaveText("★★★☆☆ Too long");
});

env.test("asks a visitor to sign in before borrowing", { dependsOn: book }, async (ctx) => {
  const page = await ctx.browser();
  await page.getByRole("button", { name: "Borrow" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Sign in");
});

env.test("doesn't lend a book that is out", async (ctx) => {
  const page = await ctx.browser();
  await page.goto("http://web/books/3");
  await expect(page.getByRole("button", { name: "Borrow" })).toBeDisabled();
  await expect(page.getByText("On loan")).toHaveCSS("color", "rgb(120, 120, 120)");
});
