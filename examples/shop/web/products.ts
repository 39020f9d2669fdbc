import { formatMoney } from "../shared/money.js";
import type { Product } from "../shared/product.js";
import { call } from "./api.js";
import { addToCart } from "./cart.js";
import { byId } from "./page.js";

let latest = 0;

function productRow(product: Product): HTMLElement {
  const row = document.createElement("li");
  const button = document.createElement("button");
  button.textContent = "Add";
  button.ariaLabel = `Add ${product.name}`;
  button.addEventListener("click", () => addToCart(product.slug));
  row.append(`${product.name} ${formatMoney(product.price)} `, button);
  return row;
}

export async function showProducts(query: string): Promise<void> {
  const turn = ++latest;
  const page = await call<{ items: Product[] }>(`/products?q=${encodeURIComponent(query)}`);
  // An answer may arrive after that of a later search.
  if (page && turn === latest) byId("products").replaceChildren(...page.items.map(productRow));
}
