import type { PoolClient } from "pg";
import type { Line } from "../shared/cart.js";
import { loadCart } from "./carts.js";
import { rows, transaction } from "./db.js";
import { Refusal } from "./errors.js";
import { quote } from "./shipping.js";
import { takeStock } from "./stock.js";

export type Status = "placed" | "paid" | "shipped" | "cancelled";

export interface Order {
  id: number;
  customer_id: number;
  status: Status;
  country: string;
  lines: Line[];
  discount: number;
  shipping: number;
  total: number;
  tracking: string | null;
}

const COMES_AFTER: Record<Status, Status[]> = {
  placed: [],
  paid: ["placed"],
  shipped: ["paid"],
  cancelled: ["placed", "paid"],
};

export async function placeOrder(customerId: number, country: string): Promise<Order> {
  const cart = await loadCart(customerId);
  if (cart.lines.length === 0) throw new Refusal(422, "the cart is empty");
  const shipping = (await quote(cart, country, false)).cents;
  const total = cart.subtotal - cart.discount + shipping;
  return transaction(async (client) => {
    await takeStock(client, cart.lines);
    await client.query("delete from cart_lines where customer_id = $1", [customerId]);
    await client.query("update customers set coupon = null where id = $1", [customerId]);
    const placed = await client.query(
      `insert into orders (customer_id, country, lines, coupon, discount, shipping, total)
       values ($1, $2, $3, $4, $5, $6, $7) returning *`,
      [customerId, country, JSON.stringify(cart.lines), cart.coupon, cart.discount, shipping, total],
    );
    return placed.rows[0];
  });
}

/** Staff pass no customer, and find anyone's order. */
export async function findOrder(id: string, customerId?: number): Promise<Order> {
  const [order] = await rows<Order>("select * from orders where id::text = $1", id);
  if (!order || (customerId !== undefined && order.customer_id !== customerId)) {
    throw new Refusal(404, "no such order");
  }
  return order;
}

export async function moveOrder(client: PoolClient, order: Order, status: Status): Promise<Order> {
  const move = "update orders set status = $2 where id = $1 and status = any($3) returning *";
  const [moved] = (await client.query<Order>(move, [order.id, status, COMES_AFTER[status]])).rows;
  if (!moved) throw new Refusal(409, `a ${order.status} order can't be ${status}`);
  return moved;
}
