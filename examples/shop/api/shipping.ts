/** The client of the Python service. */

import type { Cart } from "../shared/cart.js";
import { Refusal } from "./errors.js";

export interface Quote {
  cents: number;
  days: number;
}

export async function askShipping(path: string, body: object): Promise<Response> {
  const response = await fetch(`${process.env.SHIPPING_URL}${path}`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  if (response.status === 422) throw new Refusal(422, await response.text());
  if (!response.ok) throw new Refusal(502, "shipping is unavailable");
  return response;
}

export async function quote(cart: Cart, country: string, express: boolean): Promise<Quote> {
  const grams = cart.lines.reduce((sum, line) => sum + line.grams * line.quantity, 0);
  const value = cart.subtotal - cart.discount;
  return (await askShipping("/quote", { country, grams, value, express })).json();
}
