import { type Cart, itemCount } from "../shared/cart.js";
import { formatMoney } from "../shared/money.js";
import { call } from "./api.js";
import { byId, fieldsOf } from "./page.js";

const EMPTY = "Your cart is empty";

export function showCart(cart?: Cart): void {
  const count = itemCount(cart?.lines ?? []);
  const items = count === 1 ? "item" : "items";
  byId("summary").textContent = cart ? `${count} ${items}, ${formatMoney(cart.subtotal)}` : EMPTY;
  byId("checkout").hidden = false;
}

export async function addToCart(slug: string): Promise<void> {
  const cart = await call<Cart>("/cart/lines", { slug, quantity: 1 });
  if (cart) showCart(cart);
}

export async function checkOut(event: SubmitEvent): Promise<void> {
  const order = await call<{ id: number }>("/orders", fieldsOf(event));
  if (order) location.assign(`/orders/${order.id}`);
}
