/** The API asks the Python service for each of these. */

import { expect } from "forkspec";
import { hireClerk } from "../helpers/people";
import { env } from "../index";
import { filled } from "./cart";

env.group("shipping", () => {
  const zoned = env.test("quotes by zone", { dependsOn: filled }, async (ctx) => {
    expect(await ctx.parent.json("GET", "/cart/shipping/NL")).toEqual({ cents: 395, days: 2 });
    expect(await ctx.parent.json("GET", "/cart/shipping/de")).toEqual({ cents: 850, days: 5 });
    await ctx.parent.refused(422, "we don't deliver to AQ", "GET", "/cart/shipping/AQ");
  });

  const express = env.test("charges more for express", { dependsOn: zoned }, async (ctx) => {
    expect(await ctx.of(filled).json("GET", "/cart/shipping/FR?speed=express")).toEqual({
      cents: 1800,
      days: 2,
    });
  });

  const heavy = env.test("charges by weight, but not at home", { dependsOn: express }, async (ctx) => {
    const zoe = ctx.of(filled);
    await zoe.json("POST", "/cart/lines", { slug: "iron-teapot", quantity: 1 });
    expect(await zoe.json("GET", "/cart/shipping/JP")).toEqual({ cents: 2800, days: 12 });
    expect(await zoe.json("GET", "/cart/shipping/NL")).toEqual({ cents: 0, days: 2 });
  });

  env.test("declares a parcel that leaves Europe", { dependsOn: heavy }, async (ctx) => {
    const order = await ctx.of(filled).json<{ id: number }>("POST", "/orders", { country: "JP" });
    const clerk = await hireClerk(ctx);
    const form = await clerk.send("GET", `/api/admin/orders/${order.id}/customs`);
    expect(await form.text()).toBe(
      "item,quantity,kg,eur\nEarl Grey,1,0.125,7.50\nIron Teapot,1,1.400,48.00\nSencha,2,0.200,18.00\n",
    );
  });
});
