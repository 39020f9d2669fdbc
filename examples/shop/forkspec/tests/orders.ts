/** One order, which is cancelled in one fork and delivered in another. */

import { expect } from "forkspec";
import { GOOD_CARD, MISTYPED_CARD } from "../helpers/cards";
import { client } from "../helpers/client";
import { hireClerk, ZOE } from "../helpers/people";
import { env } from "../index";
import { filled } from "./cart";

env.group("orders", () => {
  const placed = env.test("places an order", { dependsOn: filled }, async (ctx) => {
    const zoe = ctx.parent;
    const order = await zoe.json<{ id: number }>("POST", "/orders", { country: "DE" });
    expect(order).toMatchObject({ status: "placed", shipping: 850, total: 3400 });
    expect(await ctx.svc.db.sql`select units from stock where slug = 'sencha'`).toEqual([{ units: 38 }]);
    expect(await ctx.svc.db.sql`select from cart_lines`).toHaveLength(0);
    return { zoe, path: `/orders/${order.id}` };
  });

  const hidden = env.test("hides it from other customers", { dependsOn: placed }, async (ctx) => {
    const other = { ...ZOE, email: "other@example.com" };
    const { token } = (await client(ctx.fetch).json<{ token: string }>("POST", "/account", other)).unwrap();
    expect(await client(ctx.fetch, token).json("GET", "/orders")).toEqual([]);
    await client(ctx.fetch, token).refused(404, "no such order", "DELETE", ctx.parent.path);
  });

  const cancelled = env.test("returns the stock when cancelled", { dependsOn: hidden }, async (ctx) => {
    const { zoe, path } = ctx.of(placed);
    await zoe.json("DELETE", path);
    expect(await zoe.json("GET", "/orders")).toEqual([{ id: 1001, status: "cancelled", total: 3400 }]);
    expect(await zoe.json("GET", "/products/sencha")).toMatchObject({ stock: 40, rating: null });
  });

  env.test("can't be cancelled twice", { dependsOn: cancelled }, async (ctx) => {
    const { zoe, path } = ctx.of(placed);
    await zoe.refused(409, "a cancelled order can't be cancelled", "DELETE", path);
    expect(await ctx.svc.db.sql`select units from stock where slug = 'sencha'`).toEqual([{ units: 40 }]);
  });

  const declined = env.test("declines a mistyped card", { dependsOn: placed }, async (ctx) => {
    const { zoe, path } = ctx.parent;
    await zoe.refused(402, "the card was declined", "POST", `${path}/payment`, MISTYPED_CARD);
  });

  const paid = env.test("takes a payment and mails a receipt", { dependsOn: declined }, async (ctx) => {
    const { zoe, path } = ctx.of(placed);
    expect(await zoe.json("POST", `${path}/payment`, GOOD_CARD)).toMatchObject({ status: "paid" });
    expect(await ctx.svc.db.sql`select * from outbox`).toEqual([
      {
        recipient: ZOE.email,
        subject: "Your receipt for order 1001",
        body: "Dear Zoë Visser,\nWe charged €34.00 to the card ending in 4444.\nTea Shop",
      },
    ]);
  });

  const shipped = env.test("ships it with a label", { dependsOn: paid }, async (ctx) => {
    const { zoe, path } = ctx.of(placed);
    const clerk = await hireClerk(ctx);
    expect(await clerk.json("POST", `/admin${path}/shipment`)).toEqual({
      tracking: "CP000010011NL",
      label: "TO ZOE VISSER\nGERMANY\nPARCEL CP000010011NL",
    });
    expect(await (await zoe.send("GET", path)).text()).toContain("Tracking number CP000010011NL");
    return clerk;
  });

  const counted = env.test("counts it in the sales", { dependsOn: shipped }, async (ctx) => {
    expect(await ctx.parent.json("GET", "/admin/sales")).toEqual({ orders: 1, items: 3, revenue: 2550 });
  });

  env.test("takes reviews of what was delivered", { dependsOn: counted }, async (ctx) => {
    const { zoe } = ctx.of(placed);
    expect((await zoe.send("PUT", "/api/products/sencha/review", { stars: 4 })).status).toBe(204);
    expect(await zoe.json("GET", "/products/sencha")).toMatchObject({ rating: 4 });
    await zoe.refused(403, "review only what you have received", "PUT", "/products/rooibos/review", {
      stars: 1,
    });
  });
});
