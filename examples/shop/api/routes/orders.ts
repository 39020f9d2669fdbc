import { Router } from "express";
import { formatMoney } from "../../shared/money.js";
import { checkCard } from "../cards.js";
import { rows, transaction } from "../db.js";
import { text } from "../input.js";
import { queueMail } from "../mail.js";
import { findOrder, moveOrder, placeOrder } from "../orders.js";
import { signedIn } from "../sessions.js";
import { returnStock } from "../stock.js";

export const orders = Router();

orders.post("/", async (request, response) => {
  const { id } = await signedIn(request);
  response.status(201).json(await placeOrder(id, text(request, "country")));
});

orders.get("/", async (request, response) => {
  const { id } = await signedIn(request);
  response.json(
    await rows("select id, status, total from orders where customer_id = $1 order by id desc", id),
  );
});

orders.post("/:id/payment", async (request, response) => {
  const customer = await signedIn(request);
  const order = await findOrder(request.params.id, customer.id);
  const card = checkCard(text(request, "card"));
  const paid = await transaction((client) => moveOrder(client, order, "paid"));
  const view = { id: order.id, name: customer.name, total: formatMoney(order.total), card };
  await queueMail(customer.email, "receipt", view);
  response.json(paid);
});

orders.delete("/:id", async (request, response) => {
  const order = await findOrder(request.params.id, (await signedIn(request)).id);
  const cancelled = await transaction(async (client) => {
    await returnStock(client, order.lines);
    return moveOrder(client, order, "cancelled");
  });
  response.json(cancelled);
});
