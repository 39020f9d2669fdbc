import type { SpectestFetch, Wrapped } from "forkspec";
import { client } from "./client";

export async function slugsOf(fetch: SpectestFetch, query: string): Promise<Wrapped<string[]>> {
  const page = await client(fetch).json<{ items: { slug: string }[] }>("GET", `/products?${query}`);
  return page.items.map((item) => item.slug);
}
