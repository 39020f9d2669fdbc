import { readFileSync } from "node:fs";
import { type Product, words } from "../shared/product.js";
import { Refusal } from "./errors.js";

export const PAGE_SIZE = 5;

function loadCatalogue(): Map<string, Product> {
  const products: Product[] = JSON.parse(readFileSync("dist/catalogue.json", "utf8"));
  return new Map(products.map((product) => [product.slug, product]));
}

const catalogue = loadCatalogue();

export function allProducts(): Product[] {
  return [...catalogue.values()];
}

export function findProduct(slug: string): Product {
  const product = catalogue.get(slug);
  if (!product) throw new Refusal(404, `we don't sell ${slug}`);
  return product;
}

export function search(products: Product[], query: string): Product[] {
  const wanted = words(query);
  return products.filter(({ keywords }) => wanted.every((word) => keywords.some((k) => k.startsWith(word))));
}

export function sortBy(products: Product[], order: string): Product[] {
  if (order === "price") return products.toSorted((a, b) => a.price - b.price);
  if (order === "name") return products.toSorted((a, b) => a.name.localeCompare(b.name));
  throw new Refusal(422, "sort by price or name");
}

export function pageOf(products: Product[], page: number): { items: Product[]; pages: number } {
  const start = (page - 1) * PAGE_SIZE;
  return { items: products.slice(start, start + PAGE_SIZE), pages: Math.ceil(products.length / PAGE_SIZE) };
}
