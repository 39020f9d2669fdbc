import { expect } from "forkspec";
import { hireClerk } from "../helpers/people";
import { env } from "../index";
import { filled } from "./cart";

env.group("stock", () => {
  const guarded = env.test("shows staff what is running low", { dependsOn: filled }, async (ctx) => {
    await ctx.parent.refused(403, "this is for staff", "GET", "/admin/stock/low");
    const clerk = await hireClerk(ctx);
    expect(await clerk.json("GET", "/admin/stock/low")).toEqual([
      { slug: "bamboo-whisk", units: 0 },
      { slug: "iron-teapot", units: 2 },
    ]);
    return clerk;
  });

  const counted = env.test("takes a new count", { dependsOn: guarded }, async (ctx) => {
    await ctx.parent.json("PUT", "/admin/stock/sencha", { units: 1 });
    expect(await ctx.parent.json("GET", "/admin/stock/low")).toContainEqual({ slug: "sencha", units: 1 });
  });

  env.test("undoes an order when a line has sold out", { dependsOn: counted }, async (ctx) => {
    await ctx.of(filled).refused(409, "Sencha has sold out", "POST", "/orders", { country: "NL" });
    expect(await ctx.svc.db.sql`select units from stock where slug = 'earl-grey'`).toEqual([{ units: 25 }]);
  });
});
