import { expect } from "forkspec";
import { env } from "../index";
import { joined } from "./accounts";

export const filled = env.test("fills a cart", { dependsOn: joined }, async (ctx) => {
  await ctx.parent.json("POST", "/cart/lines", { slug: "sencha", quantity: 2 });
  const cart = await ctx.parent.json("POST", "/cart/lines", { slug: "earl-grey", quantity: 1 });
  expect(cart).toMatchObject({ subtotal: 2550, discount: 0, coupon: null });
  return ctx.parent;
});

env.group("cart", () => {
  const merged = env.test("adds to a line that it has", { dependsOn: filled }, async (ctx) => {
    expect(await ctx.parent.json("POST", "/cart/lines", { slug: "sencha", quantity: 3 })).toMatchObject({
      lines: [
        { name: "Earl Grey", quantity: 1 },
        { name: "Sencha", quantity: 5 },
      ],
    });
  });

  const changed = env.test("changes a quantity", { dependsOn: merged }, async (ctx) => {
    const zoe = ctx.of(joined);
    expect(await zoe.json("PUT", "/cart/lines/sencha", { quantity: 1 })).toMatchObject({ subtotal: 1650 });
    await zoe.refused(422, "quantity must be from 1 to 20", "PUT", "/cart/lines/sencha", { quantity: 0 });
  });

  const limited = env.test("holds no more than is in stock", { dependsOn: changed }, async (ctx) => {
    const teapots = { slug: "iron-teapot", quantity: 3 };
    await ctx.of(joined).refused(409, "only 2 of Iron Teapot left", "POST", "/cart/lines", teapots);
  });

  const emptied = env.test("removes lines", { dependsOn: limited }, async (ctx) => {
    const zoe = ctx.of(joined);
    expect(await zoe.json("DELETE", "/cart/lines/sencha")).toMatchObject({ subtotal: 750 });
    await zoe.json("DELETE", "/cart/lines/earl-grey");
    expect(await zoe.json("GET", "/cart")).toMatchObject({ lines: [], subtotal: 0 });
  });

  env.test("can't be ordered when empty", { dependsOn: emptied }, async (ctx) => {
    await ctx.of(joined).refused(422, "the cart is empty", "POST", "/orders", { country: "NL" });
  });
});
