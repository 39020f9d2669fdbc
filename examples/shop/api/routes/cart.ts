import { Router } from "express";
import { loadCart, setQuantity } from "../carts.js";
import { checkCoupon, findCoupon } from "../coupons.js";
import { rows } from "../db.js";
import { integer, text } from "../input.js";
import { signedIn } from "../sessions.js";
import { quote } from "../shipping.js";

const MOST_OF_ONE = 20;

export const cart = Router();

cart.get("/", async (request, response) => {
  response.json(await loadCart((await signedIn(request)).id));
});

cart.post("/lines", async (request, response) => {
  const { id } = await signedIn(request);
  const slug = text(request, "slug");
  const had = (await loadCart(id)).lines.find((line) => line.slug === slug)?.quantity ?? 0;
  await setQuantity(id, slug, had + integer(request, "quantity", 1, MOST_OF_ONE));
  response.status(201).json(await loadCart(id));
});

cart.put("/lines/:slug", async (request, response) => {
  const { id } = await signedIn(request);
  await setQuantity(id, request.params.slug, integer(request, "quantity", 1, MOST_OF_ONE));
  response.json(await loadCart(id));
});

cart.delete("/lines/:slug", async (request, response) => {
  const { id } = await signedIn(request);
  await rows("delete from cart_lines where customer_id = $1 and slug = $2", id, request.params.slug);
  response.json(await loadCart(id));
});

cart.put("/coupon", async (request, response) => {
  const { id } = await signedIn(request);
  const coupon = await findCoupon(text(request, "code"));
  await checkCoupon(coupon, id, (await loadCart(id)).subtotal);
  await rows("update customers set coupon = $2 where id = $1", id, coupon.code);
  response.json(await loadCart(id));
});

cart.get("/shipping/:country", async (request, response) => {
  const { id } = await signedIn(request);
  response.json(await quote(await loadCart(id), request.params.country, request.query.speed === "express"));
});
