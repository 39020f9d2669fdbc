import { expect } from "forkspec";
import { env, opens } from "../index";

env.test("looks right", { dependsOn: opens }, async (ctx) => {
  const page = await ctx.browser();
  await expect.soft(page).toHaveScreenshot();
  await expect.soft(page).toHaveScreenshot("whole.png", { fullPage: true, mask: [page.locator("#key")] });
  await expect(page.getByRole("heading")).toHaveScreenshot(["parts", "heading.png"]);
  await expect(page.getByRole("list")).not.toHaveScreenshot(["parts", "heading.png"]);
});

env.test("reads right", { dependsOn: opens }, async (ctx) => {
  const page = await ctx.browser();
  await expect.soft(page.getByRole("main")).toMatchAriaSnapshot({ name: "main.aria.yml", timeout: 300 });
  await expect(page.getByRole("list")).toMatchAriaSnapshot("", { timeout: 300 });
});
