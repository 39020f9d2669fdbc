import { Router } from "express";
import { itemCount } from "../../shared/cart.js";
import { findProduct } from "../catalogue.js";
import { rows, transaction } from "../db.js";
import { integer } from "../input.js";
import { findOrder, moveOrder, type Order } from "../orders.js";
import { requireStaff } from "../sessions.js";
import { askShipping } from "../shipping.js";

const LOW_STOCK = 3;

export const admin = Router();

admin.use(async (request, _response, next) => {
  await requireStaff(request);
  next();
});

admin.get("/stock/low", async (_request, response) => {
  response.json(await rows("select slug, units from stock where units <= $1 order by units", LOW_STOCK));
});

admin.put("/stock/:slug", async (request, response) => {
  const { slug } = findProduct(request.params.slug);
  const units = integer(request, "units", 0, 1000);
  await rows("insert into stock values ($1, $2) on conflict (slug) do update set units = $2", slug, units);
  response.json({ slug, units });
});

admin.post("/orders/:id/shipment", async (request, response) => {
  const order = await findOrder(request.params.id);
  const [customer] = await rows<{ name: string }>(
    "select name from customers where id = $1",
    order.customer_id,
  );
  const parcel = { order: order.id, country: order.country, name: customer?.name };
  const { tracking, label } = await (await askShipping("/labels", parcel)).json();
  await transaction(async (client) => {
    await moveOrder(client, order, "shipped");
    await client.query("update orders set tracking = $2 where id = $1", [order.id, tracking]);
  });
  response.status(201).json({ tracking, label });
});

admin.get("/orders/:id/customs", async (request, response) => {
  const { country, lines } = await findOrder(request.params.id);
  response.type("csv").send(await (await askShipping("/customs", { country, lines })).text());
});

admin.get("/sales", async (_request, response) => {
  const sold = await rows<Order>("select * from orders where status in ('paid', 'shipped')");
  response.json({
    orders: sold.length,
    items: itemCount(sold.flatMap((order) => order.lines)),
    revenue: sold.reduce((sum, order) => sum + order.total - order.shipping, 0),
  });
});
