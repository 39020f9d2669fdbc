/** Every test here fails, but for the last. */

import { readdirSync, readFileSync } from "node:fs";
import { expect } from "forkspec";
import { APP, env } from "../index";
import { opened } from "./start";

const soon = { timeout: 2000 };

function killChromium(which: (commandLine: string) => boolean): void {
  for (const id of readdirSync("/proc").filter((name) => /^\d+$/.test(name))) {
    const commandLine = readFileSync(`/proc/${id}/cmdline`, "utf8");
    if (commandLine.startsWith("/usr/lib/chromium/") && which(commandLine))
      process.kill(Number(id), "SIGKILL");
  }
}

env.test("three matches", { dependsOn: opened }, async (ctx) => {
  await expect(ctx.browser().getByRole("listitem")).toBeVisible();
});

env.test("three matches for a click", { dependsOn: opened }, async (ctx) => {
  await ctx.browser().getByRole("listitem").click();
});

env.test("an invisible difference", { dependsOn: opened }, async (ctx) => {
  await expect(ctx.browser().locator("#joined")).toHaveText("abcd", soon);
});

env.test("the default wait", { dependsOn: opened }, async (ctx) => {
  await expect(ctx.browser("clean").getByText("Cherry")).toBeVisible();
});

env.test("a disabled button", { dependsOn: opened }, async (ctx) => {
  await ctx.browser().getByRole("button", { name: "Pay" }).click({ timeout: 3000 });
});

env.test("nothing at localhost", { dependsOn: opened }, async (ctx) => {
  await ctx.browser().goto("http://localhost:3000/");
});

env.test("a matcher without await", { dependsOn: opened }, async (ctx) => {
  expect(ctx.browser().getByRole("heading")).toBeVisible();
  await ctx.browser().waitForTimeout(500);
});

env.test("a click without await", { dependsOn: opened }, async (ctx) => {
  ctx.browser().getByRole("heading").click();
});

env.test("evidence", { dependsOn: opened }, async (ctx) => {
  const page = await ctx.browser();
  await page.goto("http://shop.test/");
  await page.getByLabel("Name").fill("<script>Ada</script>");
  await page.getByLabel("Password").fill(atob("aHVudGVyOiAy"));
  await page.getByLabel("Password").pressSequentially(atob("enF4"));
  await page.evaluate(
    "misbehave",
    `console.error("it broke"); setTimeout(() => null.name); fetch("/gone").then(() => {})`,
  );
  await page.evaluate("shout", `for (let line = 0; line < 100; line++) console.error("x".repeat(1000))`);
  await expect(page.getByRole("heading"), "the heading").toHaveText("Basket", soon);
});

env.test("a page that never rests", { dependsOn: opened }, async (ctx) => {
  const looping = ctx.browser().waitForEvent("console");
  await ctx.browser().evaluate("loop", "void setTimeout(() => { console.log(1); for (;;); }, 200)");
  await looping;
  await expect(ctx.browser().getByText("Cherry")).not.toBeVisible({ timeout: 1 });
});

env.test("the page crashes", { dependsOn: opened }, async (ctx) => {
  killChromium((commandLine) => commandLine.includes("--type=renderer"));
  await expect(ctx.browser().getByText("Cherry")).not.toBeVisible();
});

env.test("the browser crashes unseen", { dependsOn: opened }, async (ctx) => {
  const closed = Promise.withResolvers();
  ctx.browser().on("close", closed.resolve);
  killChromium((commandLine) => !commandLine.includes("--type="));
  await closed.promise;
});

env.test("a sibling of the crashes", { dependsOn: opened }, async (ctx) => {
  await expect(ctx.browser()).toHaveURL(`${APP}/`);
  await ctx
    .browser()
    .evaluate(
      "flood",
      `for (let i = 0; i < 20; i++) setTimeout(() => { result.title = String(i % 10).repeat(1e6) })`,
    );
  await ctx.browser().waitForFunction("result.title[0] === '9'");
  await ctx.browser().evaluate("let it end", "new Promise((resolve) => setTimeout(resolve))");
});
