import { expect, expectRaw } from "forkspec";
import { env } from "../index";

env.test("migrations, settings and the account", async (ctx) => {
  const { sql, url } = ctx.svc.db;
  expect((await sql`call steps(${9})`).map(({ step }) => step)).toEqual(["it's;\n😀", "-- a", "CHECKS 1"]);
  expect(await sql`do 1; select current_user() as who, database() as db, @@max_connections as most`).toEqual([
    { who: "o'w`ner@%", db: "my shop", most: 33 },
  ]);
  await using own = new Bun.SQL(url, { allowPublicKeyRetrieval: true });
  expectRaw("by its URL", [...(await own`select database() as db`)]).toEqual([{ db: "my shop" }]);
});

env.test("parameters stay data, and columns have the promised types", async (ctx) => {
  const { sql } = ctx.svc.db;
  await sql`create table t (n int, big bigint, huge bigint unsigned, price decimal(8, 2), ratio float, ok bool,
    flag bit(1), name text, doc json, list json, at datetime(3), day date, span time, raw blob, gone text)`;
  const name = "'); drop table t; -- \\ ? \0 😀";
  const [at, raw] = [new Date(1_700_000_000_123), Buffer.from([0, 255])];
  await sql`insert into t values (${"7"}, ${2 ** 40}, ${2n ** 64n - 1n}, ${1.5}, ${1.1}, ${false}, ${true}, ${name},
    ${{ a: [1] }}, ${["x", null]}, ${at}, ${"2024-02-29"}, ${"25:00:01"}, ${raw}, ${null})`;
  const numbers = {
    n: 7,
    big: 2 ** 40,
    huge: "18446744073709551615",
    price: "1.50",
    ratio: 1.1,
    ok: 0,
    flag: true,
  };
  const times = { at, day: new Date("2024-02-29"), span: "25:00:01" };
  const row = { ...numbers, ...times, name, doc: { a: [1] }, list: ["x", null], raw, gone: null };
  const rows = await sql`select * from t`;
  expect(rows).toStrictEqual([row]);
  expect(await sql`select * from t where name = ${rows[0].name} limit ${1}`).toStrictEqual([row]);

  const count = async (query) => (await query)[0].n;
  expect(await count(sql`select count(*) as n from t where n in (${[rows[0].n, 8]})`)).toBe(1);
  expect(await count(sql`select count(*) as n from t where (n, ok) IN ${[[7, false]]}`)).toBe(1);
  expect(await count(sql`select count(*) as n from t where n in (${[]})`)).toBe(0);
  expect(await count(sql`select count(*) as n from t where name not in (${[]})`)).toBe(1);
  expect(await sql`select 1 from t where name = ${"x' or '1"}`).toStrictEqual([]);

  await expect(sql`select * from nope`).rejects.toMatchObject({ code: "42S02", errno: 1146 });
  await expect(sql`select '${name}'`).rejects.toThrow("other parameters");
  expect(() => sql`select 1 in (${[undefined]})`).toThrow("parameter 1 is undefined");
  expect(() => sql`select ${1}, ${Number.NaN}`).toThrow("parameter 2 is NaN");
});

const parent = env.test("a parent leaves a transaction open", async (ctx) => {
  const { sql } = ctx.svc.db;
  await sql`create table seen (id int auto_increment primary key, who text)`;
  await sql`begin`;
  await sql`insert into seen (who) values ('nobody')`;
  await sql`update seen set who = ${"parent"} where id in (${[1, 2]})`;
  return (await sql`select connection_id() as id`)[0].id;
});

for (const who of ["left", "right"]) {
  env.test(`the ${who} child commits it`, { dependsOn: parent }, async (ctx) => {
    const { sql } = ctx.svc.db;
    await sql`insert into seen (who) values (${who})`;
    await sql`commit`;
    expect(await sql`select connection_id() as id, last_insert_id() as last`).toEqual([
      { id: ctx.parent, last: 2 },
    ]);
    expect(await sql`select who from seen order by id`).toEqual([{ who: "parent" }, { who }]);
    // This writes the pages out.
    await sql`flush tables seen for export; unlock tables`;
  });
}
