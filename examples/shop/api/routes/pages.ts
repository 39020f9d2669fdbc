import { Router } from "express";
import { formatMoney } from "../../shared/money.js";
import { findProduct } from "../catalogue.js";
import { findOrder } from "../orders.js";
import { signedIn } from "../sessions.js";
import { stockOf } from "../stock.js";
import { renderPage } from "../templates.js";

export const pages = Router();

pages.get("/", (_request, response) => {
  response.send(renderPage("store", "Store", {}));
});

pages.get("/products/:slug", async (request, response) => {
  const product = findProduct(request.params.slug);
  const view = {
    ...product,
    price: formatMoney(product.price),
    soldOut: (await stockOf(product.slug)) === 0,
  };
  response.send(renderPage("product", product.name, view));
});

pages.get("/orders/:id", async (request, response) => {
  const order = await findOrder(request.params.id, (await signedIn(request)).id);
  response.send(renderPage("order", `Order ${order.id}`, { ...order, total: formatMoney(order.total) }));
});
