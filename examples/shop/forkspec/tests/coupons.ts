import { expect } from "forkspec";
import { env } from "../index";
import { filled } from "./cart";

env.group("coupons", () => {
  const refused = env.test("refuses the unknown and the expired", { dependsOn: filled }, async (ctx) => {
    await ctx.parent.refused(404, "no such coupon", "PUT", "/cart/coupon", { code: "FREE" });
    await ctx.parent.refused(422, "the coupon has expired", "PUT", "/cart/coupon", { code: "LAUNCH" });
  });

  const fixed = env.test("takes an amount off above a minimum", { dependsOn: refused }, async (ctx) => {
    const zoe = ctx.of(filled);
    await zoe.refused(422, "spend €30.00 to use it", "PUT", "/cart/coupon", { code: "FIVER" });
    await zoe.json("POST", "/cart/lines", { slug: "rooibos", quantity: 1 });
    expect(await zoe.json("PUT", "/cart/coupon", { code: "FIVER" })).toMatchObject({ discount: 500 });
  });

  const percent = env.test("swaps it for a percentage", { dependsOn: fixed }, async (ctx) => {
    const cart = await ctx.of(filled).json("PUT", "/cart/coupon", { code: "welcome" });
    expect(cart).toMatchObject({ coupon: "WELCOME", subtotal: 3100, discount: 310 });
  });

  const ordered = env.test("carries the discount to the order", { dependsOn: percent }, async (ctx) => {
    const order = await ctx.of(filled).json("POST", "/orders", { country: "NL" });
    expect(order).toMatchObject({ discount: 310, shipping: 445, total: 3235 });
  });

  env.test("works once for each customer", { dependsOn: ordered }, async (ctx) => {
    await ctx
      .of(filled)
      .refused(409, "you have used this coupon", "PUT", "/cart/coupon", { code: "WELCOME" });
  });
});
