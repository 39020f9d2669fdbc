import { type Cart, type Line, subtotal } from "../shared/cart.js";
import { findProduct } from "./catalogue.js";
import { discountOf, findCoupon } from "./coupons.js";
import { rows } from "./db.js";
import { Refusal } from "./errors.js";
import { stockOf } from "./stock.js";

function toLine({ slug, quantity }: { slug: string; quantity: number }): Line {
  const { name, price, grams } = findProduct(slug);
  return { slug, name, price, grams, quantity };
}

export async function loadCart(customerId: number): Promise<Cart> {
  const stored = await rows<Line>(
    "select * from cart_lines where customer_id = $1 order by slug",
    customerId,
  );
  const [owner] = await rows<{ coupon: string }>("select coupon from customers where id = $1", customerId);
  const lines = stored.map(toLine);
  const coupon = owner?.coupon ?? null;
  const sum = subtotal(lines);
  return { lines, coupon, subtotal: sum, discount: coupon ? discountOf(await findCoupon(coupon), sum) : 0 };
}

export async function setQuantity(customerId: number, slug: string, quantity: number): Promise<void> {
  const { name } = findProduct(slug);
  const units = await stockOf(slug);
  if (quantity > units) throw new Refusal(409, `only ${units} of ${name} left`);
  await rows(
    "insert into cart_lines values ($1, $2, $3) on conflict (customer_id, slug) do update set quantity = $3",
    customerId,
    slug,
    quantity,
  );
}
