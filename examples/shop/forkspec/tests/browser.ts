/** One visit. Each test goes on in the page that its parent left open. */

import { expect } from "forkspec";
import { SITE } from "../helpers/client";
import { ZOE } from "../helpers/people";
import { env } from "../index";

env.group("browser", () => {
  const opened = env.test("opens the store", async (ctx) => {
    const page = await ctx.browser();
    await page.goto(SITE);
    await expect(page.getByRole("listitem")).toHaveCount(5);
  });

  const searched = env.test("searches while typing", { dependsOn: opened }, async (ctx) => {
    const page = await ctx.browser();
    await page.getByLabel("Search").fill("bergamot");
    await expect(page.getByRole("listitem")).toHaveText(["Earl Grey €7.50 Add"]);
  });

  const joined = env.test("joins by form", { dependsOn: searched }, async (ctx) => {
    const page = await ctx.browser();
    await page.getByLabel("Name").fill(ZOE.name);
    await page.getByLabel("Email").fill(ZOE.email);
    await page.getByLabel("Password").fill(ZOE.password);
    await page.getByRole("button", { name: "Join" }).click();
    await expect(page.getByRole("status")).toHaveText("Your cart is empty");
  });

  const added = env.test("adds to the cart", { dependsOn: joined }, async (ctx) => {
    const page = await ctx.browser();
    await page.getByRole("button", { name: "Add Earl Grey" }).click();
    await expect(page.getByRole("status")).toHaveText("1 item, €7.50");
  });

  env.test("checks out, which leaves the page", { dependsOn: added }, async (ctx) => {
    const page = await ctx.browser();
    await page.getByRole("button", { name: "Check out" }).click();
    await expect(page.getByRole("heading")).toHaveText("Order 1001 is placed");
    await expect(page.getByRole("main")).toContainText("1 × Earl Grey Total €11.45");
  });
});
