import { defineEnvironment, expect } from "forkspec";
import { supabase } from "forkspec/components";

const image = { type: "dockerfile", path: "db/Dockerfile", context: "db" } as const;
const jwtSecret = "it's a secret of at least 32 characters";
const stack = supabase({
  dir: "supabase",
  hostname: "api.shop.test",
  jwtSecret,
  images: { db: image, mail: `${process.env.REGISTRY}/mailpit:1` },
});

export const env = defineEnvironment({
  name: "shop",
  services: {
    app: {
      image,
      entrypoint: `psql "$SUPABASE_DB_URL" -Atc "select 'notes at start: ' || count(*) from notes"`,
      env: stack.appEnv,
      dependsOn: [stack.ready],
      readyCheck: { type: "exit" },
    },
    backend: stack.group,
  },
});

const ANN = "00000000-0000-0000-0000-00000000000a";

const seeded = env.test("migrations, then seeds, then the app", async (ctx) => {
  const { sql } = ctx.svc.backend;
  expect(await sql`select body, by from notes order by id`).toEqual(
    ["seed", "a", "b"].map((body) => ({ body, by: "postgres" })),
  );
  const transactions =
    await sql`select array_agg(step order by step) as steps from steps group by tx order by tx`;
  expect(transactions.map(({ steps }) => steps)).toEqual([[1, 2], [3], [4], [5]]);
  expect(await ctx.logs("app")).toContain("notes at start: 3");
  expect(
    await sql`select current_setting('is_superuser') as root, current_setting('app.settings.jwt_secret') as secret,
      current_setting('app.settings.jwt_exp') as expiry, to_regnamespace('_realtime')::text as realtime`,
  ).toEqual([{ root: "on", secret: jwtSecret, expiry: "900", realtime: "_realtime" }]);
  await sql`insert into notes (owner, body) values (${ANN}, 'parent')`;
});

env.test("the APIs' roles can log in, and the keys name roles", { dependsOn: seeded }, async (ctx) => {
  const as = async (user: string, query: string) =>
    (await ctx.exec("backend", ["psql", "-h", "db.api.shop.test", "-U", user, "-qAtc", query])).stdout;
  for (const user of ["supabase_auth_admin", "supabase_storage_admin"]) {
    expect(await as(user, "select current_user")).toBe(`${user}\n`);
  }
  const { sql } = ctx.svc.backend;
  await sql`create extension pgcrypto`;
  for (const [key, visible] of [
    [stack.anonKey, 0],
    [stack.serviceRoleKey, 4],
  ] as const) {
    const [header, claims = "", signature = ""] = key.split(".");
    const signed = await sql`select encode(hmac(${`${header}.${claims}`}::text,
      current_setting('app.settings.jwt_secret'), 'sha256'), 'hex') as hex`;
    expect(signed).toEqual([{ hex: Buffer.from(signature, "base64url").toString("hex") }]);
    const { role } = JSON.parse(Buffer.from(claims, "base64url").toString());
    expect(await as("authenticator", `set role ${role}; select count(*) from notes`)).toBe(`${visible}\n`);
  }
  expect(await ctx.svc.backend.mail.list()).toEqual([]);
});

for (const body of ["left", "right"]) {
  env.test(`only the ${body} note`, { dependsOn: seeded }, async (ctx) => {
    const { sql } = ctx.svc.backend;
    await sql`insert into notes (owner, body) values (${ANN}, ${body})`;
    await sql`select set_config('request.jwt.claim.sub', ${ANN}, false), set_config('role', 'authenticated', false)`;
    expect(await sql`select body from notes order by id`).toEqual([{ body: "parent" }, { body }]);
  });
}

export default env.project();
