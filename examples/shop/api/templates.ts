import { readFileSync } from "node:fs";
import Mustache from "mustache";

const read = new Map<string, string>();

export function render(name: string, view: object): string {
  const template = read.get(name) ?? readFileSync(`templates/${name}.mustache`, "utf8");
  read.set(name, template);
  return Mustache.render(template, { shop: process.env.SHOP_NAME, ...view });
}

export function renderPage(name: string, title: string, view: object): string {
  return render("layout", { title, content: render(name, view) });
}
