import { defineEnvironment, expect } from "forkspec";
import { mysql, postgres, redis } from "forkspec/components";

export const env = defineEnvironment({
  name: "traffic",
  services: {
    pg: postgres({ user: "postgres", password: "postgres", database: "postgres" }),
    my: mysql({ user: "root", password: "a-root-word", database: "test" }),
    cache: redis(),
    app: {
      image: { type: "dockerfile", path: "Dockerfile" },
      dependsOn: ["pg", "my", "cache"],
      readyCheck: { type: "tcp", port: 3000 },
      tls: [{ hostname: "api.test", port: 3000 }],
    },
  },
});

const PREPARED = `$db = new mysqli("my", "root", "a-root-word", "test");
  $ask = $db->prepare("select ? union select ?");
  foreach ([1, 2] as $n) { $ask->execute([$n, null]); $ask->get_result(); }
  try { $db->prepare("select nothing"); } catch (Exception) {}`;

env.test("inherited connections are read", async (ctx) => {
  await ctx.svc.pg.sql`select 'the test'`;
  await ctx.fetch("http://app:3000/each");
  const { requests, queries, commands } = await ctx.traffic();
  expect(requests).toMatchObject([{ from: null, to: "app", path: "/each", status: 200 }]);
  expect(queries).toMatchObject([
    { from: "app", to: "pg", sql: "select generate_series(1, $1::int)", params: ["3"], rows: 3 },
    { to: "my", sql: "select 1 union select 2", rows: 2 },
  ]);
  expect(commands).toMatchObject([{ to: "cache", name: "INCRBY", args: ["visits", "1"] }]);

  const prepared = await ctx.traffic(() => ctx.exec("app", ["php", "-r", PREPARED]), { to: "my" });
  expect(prepared.queries).toMatchObject([
    { sql: "select ? union select ?", params: ["1", null], rows: 2 },
    { params: ["2", null] },
    { sql: "select nothing", error: "Unknown column 'nothing' in 'SELECT' (1054)" },
  ]);
  expect((await ctx.traffic(() => ctx.fetch("http://app:3000/later"))).queries).toHaveLength(1);
});

env.test("a click", async (ctx) => {
  const page = await ctx.browser();
  await page.goto("https://api.test/");
  const { queries } = await ctx.traffic(() => page.getByRole("button").click());
  expect(queries).toHaveLength(2);
  await ctx.fetch("http://app:3000/outer");
});

env.test("what is missing is never counted as nothing", async (ctx) => {
  await ctx.fetch("http://app:3000/noise");
  await expect(ctx.traffic()).rejects.toThrow("what app sent to app:3000 is encrypted");
  expect((await ctx.traffic({ to: "pg" })).queries).toEqual([]);
  const { unread } = await ctx.traffic({ allowGaps: true });
  expect(unread).toMatchObject([{ why: "encrypted" }, { why: "garbled" }]);

  const download = () => ctx.exec("app", ["php", "-r", 'copy("http://app:3000/huge", "/dev/null");']);
  await expect(ctx.traffic(download)).rejects.toThrow("the traffic is not whole");
  expect((await ctx.traffic(() => ctx.fetch("http://app:3000/each"))).queries).toHaveLength(2);
});

env.test("secrets", async (ctx) => {
  console.log(`backwards: ${await (await ctx.fetch("http://app:3000/tokens")).text()}`);
});

env.test("a swallowed error", async (ctx) => {
  await ctx.fetch("http://app:3000/swallow");
  expect(await ctx.svc.pg.sql`select id from users`).toHaveLength(1);
});

env.test("a loop", async (ctx) => {
  const { counts } = await ctx.traffic(() => ctx.fetch("http://app:3000/loop"));
  expect(counts.queries).toBeLessThanOrEqual(5);
});

export default env.project();
