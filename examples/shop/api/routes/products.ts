import { Router } from "express";
import { allProducts, findProduct, pageOf, search, sortBy } from "../catalogue.js";
import { integer } from "../input.js";
import { addReview, ratingOf } from "../reviews.js";
import { signedIn } from "../sessions.js";
import { stockOf } from "../stock.js";

export const products = Router();

products.get("/", (request, response) => {
  const { category, q, sort, page } = request.query;
  let found = allProducts();
  if (category) found = found.filter((product) => product.category === category);
  if (q) found = search(found, String(q));
  if (sort) found = sortBy(found, String(sort));
  response.json(pageOf(found, Number(page ?? 1)));
});

products.get("/:slug", async (request, response) => {
  const product = findProduct(request.params.slug);
  response.json({ ...product, stock: await stockOf(product.slug), rating: await ratingOf(product.slug) });
});

products.put("/:slug/review", async (request, response) => {
  const { id } = await signedIn(request);
  await addReview(id, findProduct(request.params.slug).slug, integer(request, "stars", 1, 5));
  response.status(204).end();
});
