/** A visitor looks around. */

import { expect } from "forkspec";
import { client, SITE } from "../helpers/client";
import { slugsOf } from "../helpers/products";
import { env } from "../index";

env.group("catalogue", () => {
  const listed = env.test("lists products a page at a time", async (ctx) => {
    const first = await client(ctx.fetch).json<{ items: object[]; pages: number }>("GET", "/products");
    expect(first.items).toHaveLength(5);
    expect(first.pages).toBe(2);
    expect(await slugsOf(ctx.fetch, "page=2")).toEqual(["cup-saucer", "bamboo-whisk"]);
  });

  const filtered = env.test("filters by category", { dependsOn: listed }, async (ctx) => {
    expect(await slugsOf(ctx.fetch, "category=ware")).toEqual(["iron-teapot", "cup-saucer", "bamboo-whisk"]);
  });

  const sorted = env.test("sorts by price and by name", { dependsOn: filtered }, async (ctx) => {
    const teas = (order: string) => slugsOf(ctx.fetch, `category=tea&sort=${order}`);
    expect(await teas("price")).toEqual(["rooibos", "the-a-la-menthe", "earl-grey", "sencha"]);
    expect(await teas("name")).toEqual(["earl-grey", "rooibos", "sencha", "the-a-la-menthe"]);
    await client(ctx.fetch).refused(422, "sort by price or name", "GET", "/products?sort=age");
  });

  const searched = env.test("searches without regard to accents", { dependsOn: sorted }, async (ctx) => {
    expect(await slugsOf(ctx.fetch, "q=GREEN")).toEqual(["sencha", "the-a-la-menthe"]);
    expect(await slugsOf(ctx.fetch, "q=grèen+min")).toEqual(["the-a-la-menthe"]);
  });

  const shown = env.test("shows a product's page", { dependsOn: searched }, async (ctx) => {
    const page = await (await ctx.fetch(`${SITE}/products/cup-saucer`)).text();
    expect(page).toContain("<title>Cup &amp; Saucer · Tea Shop</title>");
    expect(page).toContain("€14.00 for 350 g");
    expect(page).not.toContain("Sold out");
    expect(await (await ctx.fetch(`${SITE}/products/bamboo-whisk`)).text()).toContain("Sold out");
  });

  env.test("says what isn't there", { dependsOn: shown }, async (ctx) => {
    await client(ctx.fetch).refused(404, "we don't sell coffee", "GET", "/products/coffee");
    await client(ctx.fetch).refused(404, "nothing is at /api/wishlist", "GET", "/wishlist");
  });
});
