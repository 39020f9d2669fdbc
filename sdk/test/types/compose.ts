import { defineEnvironment } from "forkspec";
import { fromCompose, mail } from "forkspec/components";

const services = fromCompose("compose.yaml", {
  overrides: { db: {}, web: { coverage: true, helpers: (ctx) => ({ name: ctx.service }) } },
});

defineEnvironment({ name: "shop", services }).test("each key has helpers", async (ctx) => {
  ctx.svc.web.name satisfies string;
  await ctx.svc.cache?.get("key");
  // @ts-expect-error: its own helpers replace the others
  ctx.svc.web.sql;
});

defineEnvironment({ name: "shop", services: { ...services, mail: mail() } }).test("spread", async (ctx) => {
  await ctx.svc.db.sql<{ id: number }>`select 1 as id`;
});

// @ts-expect-error: no such field
fromCompose("compose.yaml", { overrides: { web: { port: 80 } } });
