import type { PoolClient } from "pg";
import type { Line } from "../shared/cart.js";
import { rows } from "./db.js";
import { Refusal } from "./errors.js";

export async function stockOf(slug: string): Promise<number> {
  const [row] = await rows<{ units: number }>("select units from stock where slug = $1", slug);
  return row?.units ?? 0;
}

export async function takeStock(client: PoolClient, lines: Line[]): Promise<void> {
  for (const { slug, name, quantity } of lines) {
    const take = "update stock set units = units - $2 where slug = $1 and units >= $2";
    const { rowCount } = await client.query(take, [slug, quantity]);
    if (rowCount === 0) throw new Refusal(409, `${name} has sold out`);
  }
}

export async function returnStock(client: PoolClient, lines: Line[]): Promise<void> {
  for (const { slug, quantity } of lines) {
    await client.query("update stock set units = units + $2 where slug = $1", [slug, quantity]);
  }
}
