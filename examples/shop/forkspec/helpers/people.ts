import type { Ctx } from "forkspec";
import type { env } from "../index";
import { type Client, client } from "./client";

export const ZOE = { name: "Zoë Visser", email: "zoe@example.com", password: "a long password" };

/** Staff are made in the database: the API has no way to. */
export async function hireClerk(ctx: Ctx<typeof env>): Promise<Client> {
  await ctx.svc.db.sql`
    with clerk as (
      insert into customers (email, name, password, staff)
      values ('clerk@example.com', 'Clerk', '', true) returning id)
    insert into sessions select 'clerk-token', id from clerk`;
  return client(ctx.fetch, "clerk-token");
}
