import { expect, test } from "bun:test";
import { forkspec, projects, shows, viewer } from "./viewer";

const { visit } = await viewer();
const project = projects();

const suite = `import { defineEnvironment } from "forkspec";
  import { postgres, redis } from "forkspec/components";
  export const env = defineEnvironment({ name: "shop", services: { db: postgres(), cache: redis() } });
  const stocks = env.test("stocks", async (ctx) => {
    await ctx.svc.db.sql\`create table stock (sku text primary key, note text, amount int)\`;
    await ctx.svc.db.sql\`insert into stock values ('tea', null, 3)\`;
    await ctx.svc.db.sql\`create table orders (id int)\`;
  });
  const orders = env.test("orders", { dependsOn: stocks }, async (ctx) => {
    await ctx.svc.db.sql\`update stock set amount = 1\`;
    await ctx.svc.db.sql\`insert into stock values ('jam', '<img src=x>', 2)\`;
    await ctx.exec("cache", "redis-cli hset cart:1 tea 2; echo paid >/tmp/invoice");
    await ctx.svc.db.sql\`begin\`;
    await ctx.svc.db.sql\`lock table orders\`;
    throw new Error("planted");
  });
  export default env.project([stocks, orders, env.test("browses", { dependsOn: stocks }, () => {})]);`;

test("a real failure shows its rows, keys and files, and what could not be read", () => {
  const root = project({ "forkspec/index.ts": suite });
  expect(forkspec(root, "test", "--no-check", "--html", "run.html")).toMatchObject({ exitCode: 1 });
  return visit(`file://${root}/run.html`, async (page) => {
    const changes = page.locator(".changes");
    await shows(changes.locator("summary"), "Changes 2 rows, 1 key, 1 file · not all was compared");
    await changes.locator("summary").click();
    await shows(changes.locator("tr"), "sku amount note", "+ jam 2 <img src=x>", "~ tea 3 → 1 NULL");
    await shows(changes.locator(".notice"), "Not compared: orders: a transaction has it locked");
    await shows(changes.locator(".content code"), '{"tea":"2"}', "1 paid");
  });
}, 300_000);
