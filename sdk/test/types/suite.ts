import {
  type Carrier,
  type Ctx,
  defineEnvironment,
  type Service,
  type SpectestFetch,
  type Test,
  type WrappedArray,
  type WrappedObject,
  type WrappedResponse,
} from "forkspec";
import { postgres, redis } from "forkspec/components";
import { typeOf } from "./same";

const image = { type: "registry", reference: "forkspec/debian" } as const;
const db = postgres({ migrations: "db" });
const worker: Service = { image };

const env = defineEnvironment({
  name: "shop",
  services: {
    db,
    worker,
    cache: { ...redis(), env: { A: "b" } },
    app: {
      image: { type: "dockerfile", path: "Dockerfile" },
      env: { DATABASE_URL: db.url("db") },
      readyCheck: { type: "http", port: 80, path: "/", timeoutSecs: 5 },
      setup: (ctx) => ctx.exec(ctx.service, "seed"),
      helpers: (ctx) => ({ get: (path: string) => ctx.fetch(`http://${ctx.service}${path}`) }),
    },
  },
  async setup(ctx) {
    typeOf(await ctx.svc.app.get("/")).is<WrappedResponse>();
  },
});

defineEnvironment({
  name: "bad",
  services: {
    // @ts-expect-error a misspelt field
    a: { image, comand: "x" },
    // @ts-expect-error a check without its port
    b: { image, readyCheck: { type: "tcp" } },
    // @ts-expect-error two Dockerfiles
    c: { image: { type: "dockerfile", path: "a", content: "b" } },
  },
});
// @ts-expect-error a misspelt option
postgres({ migration: "db" });

async function helper(ctx: Ctx<typeof env>) {
  typeOf(ctx.fetch).is<SpectestFetch>();
  const rows = await ctx.svc.db.sql<{ id: string }>`select ${1}`;
  typeOf(rows).is<WrappedArray<{ id: string }>>();
  typeOf((await ctx.svc.db.sql`select 1`)[0].id).is<Carrier<unknown>>();
  typeOf(await ctx.svc.cache.get(rows[0].id)).is<Carrier<string> | null>();
  typeOf(await ctx.svc.cache.command<number>("ZCARD", "a")).is<Carrier<number>>();
  typeOf((await ctx.exec("app", ["echo", rows[0].id])).exitCode).is<Carrier<number>>();
  await ctx.fetch(rows[0].id, { method: "POST", headers: { id: rows[0].id }, body: rows[0].id });
  // @ts-expect-error no such service
  void ctx.svc.nope;
  // @ts-expect-error a service without helpers
  void ctx.svc.worker.sql;

  typeOf(await ctx.poll("row", async () => rows.at(0))).is<WrappedObject<{ id: string }>>();
  typeOf(await ctx.poll("n", () => (rows.length > 0 ? rows.length : null))).is<Carrier<number>>();
  typeOf(await ctx.poll("mixed", () => ({ id: rows[0].id }))).is<WrappedObject<{ id: string }>>();
  typeOf(await ctx.step("s", async () => rows.length)).is<number>();
}

const root = env.test("root", async (ctx) => {
  typeOf(ctx.parent).is<undefined>();
  await helper(ctx);
  return { id: 1 };
});
typeOf(root).is<Test<{ id: number }>>();

const child = env.group("g", () =>
  env.test("child", { dependsOn: root, timeout: 1 }, async (ctx) => {
    typeOf(ctx.parent).is<{ id: number }>();
    await helper(ctx);
    return String(ctx.parent.id);
  }),
);
env.test("leaf", { dependsOn: child }, (ctx) => {
  typeOf(ctx.parent).is<string>();
  typeOf(ctx.of(root)).is<{ id: number }>();
});
typeOf(env.test("options", { tags: ["a"] }, () => 1 as number)).is<Test<number>>();
env.project([root, child]);

// @ts-expect-error a parent is a test
env.test("by name", { dependsOn: "root" }, () => {});
// @ts-expect-error a misspelt option
env.test("typo", { timeuot: 1 }, () => {});

// Suites derive types from the last overload.
declare const options: Parameters<typeof env.test>[1];
typeOf(options.dependsOn).is<Test<unknown>>();
declare const derived: Parameters<Parameters<typeof env.test>[2]>[0];
typeOf(derived).is<Ctx<typeof env>>();
