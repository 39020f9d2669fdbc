/** The build runs these to write the catalogue, and searches use `words` again. */

export interface ProductSource {
  name: string;
  category: string;
  price: number;
  grams: number;
  about: string;
}

export interface Product extends ProductSource {
  slug: string;
  keywords: string[];
}

export function words(text: string): string[] {
  const plain = text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
  return plain.match(/[a-z0-9]+/g) ?? [];
}

export function slugify(name: string): string {
  return words(name).join("-");
}

export function describeProduct(source: ProductSource): Product {
  return { ...source, slug: slugify(source.name), keywords: words(`${source.name} ${source.about}`) };
}
