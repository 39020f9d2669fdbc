import { expect } from "forkspec";
import { env, opens } from "../index";

const options = { dependsOn: opens, tags: ["refused"] };

env.test("shows the key", options, async (ctx) => {
  const page = await ctx.browser();
  await expect(page).toHaveScreenshot("key.png", { fullPage: true });
  await expect(page.locator("#key")).toMatchAriaSnapshot({ name: "key.aria.yml", timeout: 300 });
});

env.test("fails afterwards", options, async (ctx) => {
  await expect(await ctx.browser()).toHaveScreenshot("late.png");
  throw new Error("too late");
});

env.test("is meant to fail", { ...options, fails: true }, async (ctx) => {
  await expect.soft(await ctx.browser()).toHaveScreenshot("meant.png");
});
