import { defineEnvironment, expect } from "forkspec";
import { mysql } from "forkspec/components";

const db = mysql({
  user: "o'w`ner",
  password: `p@ss/"w'\\ord #1`,
  database: "my shop",
  port: 3307,
  migrations: "db",
  settings: { max_connections: 33, log_bin: false },
});

export const env = defineEnvironment({ name: "shop", services: { db } });

env.test("the client needs no flags, and a restart loses nothing", async (ctx) => {
  const { sql, url } = ctx.svc.db;
  const query = "create table kept as select database() as name, @@log_bin as log; select * from kept";
  expect(await ctx.exec("db", ["mariadb", "-Ne", query])).toMatchObject({ stdout: "my shop\t0\n" });
  await sql`insert into kept values ('last', 1)`;
  await ctx.restartService("db");
  expect(await sql`select name from kept`).toHaveLength(2);
  await using wrong = new Bun.SQL(url, { password: "other" });
  await expect(wrong.connect()).rejects.toThrow("Access denied");

  const plain = await ctx.startService("plain", mysql());
  expect(await plain.sql`select current_user() as who, database() as db`).toEqual([
    { who: "root@%", db: "test" },
  ]);
  expect((await ctx.exec("plain", "mariadb -Ne 'select 1'")).stdout).toBe("1\n");

  const failures = {
    syntax: /line 4: You have an error .* near 'frm t'$/s,
    twice: /line 3: Duplicate entry/,
    open: /line 3: it leaves a transaction open/,
    unfinished: /line 2: You have an error/,
    source: /line 2: the client's own commands/,
  };
  for (const [name, message] of Object.entries(failures)) {
    // Only its setup is wanted, on the server that is there.
    const setup = mysql({ migrations: `broken/${name}`, image: "unused" }).setup;
    await expect(setup({ ...ctx, service: "plain" })).rejects.toThrow(message);
  }
});

export default env.project();
