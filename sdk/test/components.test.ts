import { afterAll, beforeAll, expect, test } from "bun:test";
import { chmodSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { cleanUpAfterEach, defer, discover, Harness, harnessFor, project, show } from "./runner";

cleanUpAfterEach();

const [version] = readdirSync("/usr/lib/postgresql").sort((a, b) => b - a);
const PATH = `/usr/lib/postgresql/${version}/bin:${process.env.PATH}`;
/** Postgres refuses to run as root. */
const UNPRIVILEGED =
  process.getuid() === 0 ? ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] : [];

function run(command, env = {}) {
  return Bun.spawnSync(command, { cwd: "/", env: { PATH, ...env } });
}

let scratch = "";
beforeAll(() => {
  scratch = mkdtempSync(`${tmpdir()}/forkspec-servers-`);
  chmodSync(scratch, 0o777);
  const flags = ["--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"];
  const initdb = run([...UNPRIVILEGED, "initdb", ...flags, `${scratch}/template`]);
  expect(initdb.stderr.toString()).toBe("");
});
afterAll(() => rmSync(scratch, { recursive: true }));

function freePort() {
  const listener = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  const { port } = listener;
  listener.stop(true);
  return port;
}

/** The suite's own variables must not steer the connection. */
const FOREIGN_URL = `process.env.DATABASE_URL = "postgres://127.0.0.1:1/other?search_path=elsewhere";`;

function index(service) {
  return `import { defineEnvironment } from "forkspec"; import { postgres, redis } from "forkspec/components"; ${FOREIGN_URL}
export const env = defineEnvironment({ name: "shop", services: { localhost: ${service} } });
export default env.project();`;
}

/** Starts the component's own command and waits for its own ready check. Its key is `localhost`. */
async function boot(service, source, files = {}) {
  const harness = await harnessFor(source, { "forkspec/index.ts": index(service), ...files });
  const { command, env, readyCheck, ports } = harness.suite.environment.services[0];
  const data = `${scratch}/${ports[0]}`;
  const isPostgres = command[0] === "postgres";
  if (isPostgres) run([...UNPRIVILEGED, "cp", "-a", `${scratch}/template`, data]);
  const loopback = isPostgres ? ["-h", "127.0.0.1", "-k", data] : ["--bind", "127.0.0.1"];
  const start = async () => {
    const server = Bun.spawn([...UNPRIVILEGED, ...command, ...loopback], {
      cwd: scratch,
      env: { PATH, PGDATA: data, LANG: "C.UTF-8", ...env },
      stdout: "ignore",
      stderr: "ignore",
    });
    const stop = () => {
      server.kill("SIGINT");
      return server.exited;
    };
    defer(stop);
    while (!run(readyCheck.command, env).success) {
      if (server.exitCode !== null) throw new Error(`${command[0]} exited with ${server.exitCode}`);
      await Bun.sleep(10);
    }
    return stop;
  };
  expect(run(readyCheck.command, env).success).toBe(false);
  return { harness, start, stop: await start() };
}

function bootPostgres(options, source, files) {
  return boot(`postgres({ port: ${freePort()}, ${options} })`, source, files);
}

test("sql binds untyped parameters and gives the promised types", async () => {
  const { harness } = await bootPostgres(
    `user: "o'w\\"ner", password: "p@ss/word", database: "my shop"`,
    `env.test("types", async (ctx) => {
      const { sql, url } = ctx.svc.localhost;
      await sql\`create table t (id uuid, n int4, big int8, price numeric, ok bool, tags text[], ns int[],
        doc jsonb, at timestamptz, raw bytea, gone text)\`;
      const id = "0b9e8f3c-6f0e-4c57-9d0a-3f1f6f2f7a11";
      const tags = ["a b", 'q"\\\\', "NULL", null, ""];
      await sql\`insert into t values (\${id}, \${"7"}, \${9007199254740993n}, \${1.5}, \${"false"}, \${tags},
        \${[1, 2]}, \${{ a: [1] }}, \${new Date(0)}, \${Buffer.from([0, 255])}, \${null})\`;
      const rows = await sql\`select * from t where id = \${id} and id = \${id}::uuid\`;
      expect(rows).toStrictEqual([{ id, n: 7, big: "9007199254740993", price: "1.5", ok: false, tags, ns: [1, 2],
        doc: { a: [1] }, at: new Date(0), raw: Buffer.from([0, 255]), gone: null }]);
      expect(rows[0].gone).toBeNull();
      expect(await sql\`select n from t where id = any(\${[rows[0].id]}) and n = \${rows[0].n}\`).toEqual([{ n: 7 }]);
      expect(await sql\`select \${'{"a":1}'}::jsonb as doc, array[1, 2] as ns\`).toStrictEqual([{ doc: { a: 1 }, ns: [1, 2] }]);
      expect(await sql\`select 1 as a; select current_user, current_database()\`)
        .toEqual([{ current_user: "o'w\\"ner", current_database: "my shop" }]);
      expect(await sql\`select 1 from t where false\`).toStrictEqual([]);
      await sql\`update t set n = 8\`;
      assert.deepEqual([...await new Bun.SQL(url)\`select n from t\`], [{ n: 8 }]);
      await expect(sql\`select * from nope\`).rejects.toThrow('relation "nope" does not exist');
      await expect(sql\`select 1 / 0\`).rejects.toMatchObject({ code: "22012" });
    });
    env.test("server error", async (ctx) => {
      await ctx.svc.localhost.sql\`select nn from t\`;
    });
    env.test("undefined", (ctx) => ctx.svc.localhost.sql\`select \${1}, \${undefined}\`);
    env.test("called", (ctx) => ctx.svc.localhost.sql("select 1"));`,
  );
  expect(await harness.setup("localhost")).toBeNull();
  const events = await harness.pass("types");
  expect(events[2]).toMatchObject({ kind: "sql", service: "localhost", rowCount: 1, rows: [{ n: 7 }] });
  expect(events[2].query).toBe("select * from t where id = $1 and id = $2::uuid");
  expect(events[4]).toMatchObject({ matcher: "toBeNull", sourceSeq: 3, path: ["0", "gone"] });
  expect(events.find((event) => event.query?.startsWith("update"))).toMatchObject({ rows: [], rowCount: 1 });
  for (const name of ["server error", "undefined", "called"]) {
    expect(show((await harness.run(name)).failure)).toMatchSnapshot(name);
  }
});

test("sql keeps one connection across hang-ups, and reconnects after a restart", async () => {
  const { harness, start, stop } = await bootPostgres(
    "",
    `const pid = async (ctx) => (await ctx.svc.localhost.sql\`select pg_backend_pid() as pid\`)[0].pid;
    const first = env.test("first", async (ctx) => {
      await ctx.svc.localhost.sql\`begin\`;
      await ctx.svc.localhost.sql\`create temp table mine as select 1 as a\`;
      return pid(ctx);
    });
    env.test("same", { dependsOn: first }, async (ctx) => {
      expect(await pid(ctx)).toBe(ctx.parent);
      expect(await ctx.svc.localhost.sql\`select * from mine\`).toHaveLength(1);
    });
    env.test("new", { dependsOn: first }, async (ctx) => expect(await pid(ctx)).not.toBe(ctx.parent));`,
  );
  expect(await harness.setup("localhost")).toBeNull();
  await harness.pass("first");
  await harness.hangUp();
  await harness.connect();
  await harness.pass("same");
  await stop();
  await start();
  expect(await harness.pass("new")).toHaveLength(2);
});

test("only a setup of the suite's own ties the boot to its harness", async () => {
  const ownCode = async (options) => {
    const { harness } = await bootPostgres(options, "");
    expect([await harness.setup("localhost"), await harness.setup()]).toEqual([null, null]);
    return harness.journal().findLast((line) => line.booted !== undefined).booted;
  };
  expect(await ownCode("")).toBeNull();
  const { what } = await ownCode("setup: (ctx) => ctx.svc.localhost.sql`set search_path = x`");
  expect(what).toBe(`the setup of service "localhost"`);
});

test("migrations run in name order, before the user's setup", async () => {
  const { harness } = await bootPostgres(
    `migrations: "./db/", settings: { work_mem: "7MB" },
     setup: (ctx) => ctx.svc[ctx.service].sql\`insert into log values ('setup')\``,
    `env.test("t", async (ctx) => {
      const { sql } = ctx.svc.localhost;
      expect((await sql\`select step from log\`).map((row) => row.step)).toEqual(["a;\\nb", "it's;", "f", "setup"]);
      expect(await sql\`show work_mem\`).toEqual([{ work_mem: "7MB" }]);
    });`,
    {
      "db/001.sql":
        "\ufeffcreate table log (step text);\r\ninsert into log values ('a;\r\nb');\r\n-- the end;",
      "db/002.up.sql": `\\restrict abc
        create index concurrently on log (step); /* one; /* two; */ three; */
        do $x$ begin insert into log values (E'it\\'s;'); end $x$;
        create function f() returns text begin atomic select case when true then 'f' end; end;
        set search_path = ''`,
      "db/002.down.sql": "drop table log",
      "db/003.sql": "-- +goose Up\ninsert into log select f();\n-- +goose Down\ndrop table log;",
      "db/004.sql": "",
      "db/README.md": "not SQL",
    },
  );
  expect(await harness.setup("localhost")).toBeNull();
  await harness.pass("t");
});

test("a failed migration names its file and line", async () => {
  const port = freePort();
  await boot(`postgres({ port: ${port} })`, "");
  const scripts = {
    syntax: "\ufeffselect '😀😀';\r\n\r\nselect '😀',\r\n  1 frm t;",
    "no position": "create table u (a int primary key);\n-- twice\ninsert into u values (1), (1);",
    "open transaction": "begin;\ncreate table v (a int);\n",
    "open comment": "select 1;\n/* select 2;",
    copy: "select 1;\nCOPY u (a) FROM stdin;\n1\n\\.\n",
    psql: "\\connect other\nselect 1;",
    utf16: Buffer.from("\ufeffselect 1", "utf16le"),
  };
  for (const [name, script] of Object.entries(scripts)) {
    const files = {
      "forkspec/index.ts": index(`postgres({ port: ${port}, migrations: "db" })`),
      "db/1.sql": script,
    };
    const harness = await Harness.start(project(files));
    expect(show(await harness.setup("localhost")).replace(String(port), "PORT")).toMatchSnapshot(name);
  }
});

test("redis gives wrapped replies, and reconnects after a restart", async () => {
  const { harness, start, stop } = await boot(
    `redis({ port: ${freePort()}, password: "p@ss w/rd", settings: { maxmemory: "8mb" } })`,
    `env.test("commands", async (ctx) => {
      const cache = ctx.svc.localhost;
      expect(await cache.get("nothing")).toBeNull();
      expect(await cache.set("k", "é", "EX", 60)).toBe("OK");
      await cache.set("copy", await cache.get("k"));
      expect(await cache.get("copy")).toBe("é");
      expect(await cache.exists("k", "copy", "nothing")).toBe(2);
      expect(await cache.exists("nothing")).toBe(0);
      expect(await Promise.all([cache.incr("n"), cache.incr("n")])).toEqual([1, 2]);
      await cache.hset("h", "a", 1);
      assert.deepEqual(await cache.hgetall("h"), { a: "1" });
      await cache.sadd("s", "x");
      expect(await cache.smembers("s")).toEqual(["x"]);
      await cache.rpush("l", "a", "b");
      expect((await cache.lrange("l", 0, -1))[1]).toBe("b");
      expect(await cache.command("config", "get", "maxmemory")).toEqual({ maxmemory: "8388608" });
      await expect(cache.incr("h")).rejects.toThrow("WRONGTYPE");
    });
    env.test("empty", async (ctx) => expect(await ctx.svc.localhost.keys("*")).toEqual([]));
    env.test("object", (ctx) => ctx.svc.localhost.set("k", { a: 1 }));`,
  );
  const events = await harness.pass("commands");
  expect(events[0]).toMatchObject({
    kind: "helper",
    name: "GET",
    args: ["nothing"],
    value: { text: "null" },
  });
  expect(events[1]).toMatchObject({ matcher: "toBeNull", sourceSeq: 1 });
  await stop();
  expect((await harness.run("empty")).failure.message).toStartWith('KEYS on "localhost" failed');
  await start();
  await harness.pass("empty");
  expect(show((await harness.run("object")).failure)).toMatchSnapshot();
});

test("options change no image, and url() suits another service's env", async () => {
  const { suite } = await discover(
    project({
      "forkspec/index.ts": `import { defineEnvironment } from "forkspec";
        import { postgres, redis } from "@specific.dev/spectest/components";
        const db = postgres({ user: "shop", password: "a@b", database: "orders" });
        const cache = redis({ port: 7000 });
        export default defineEnvironment({ name: "shop", services: {
          db, plain: postgres(), cache, plain_cache: redis(),
          own: { ...postgres({ image: "postgres:16" }), env: { DB: db.url("db"), CACHE: cache.url("cache") } },
        } }).project();`,
    }),
  );
  const [db, plain, cache, plainCache, own] = suite.environment.services;
  expect(db.image).toEqual(plain.image);
  expect(cache.image).toEqual(plainCache.image);
  expect(own.image).toEqual({ type: "registry", reference: "postgres:16", pull: null });
  expect(own.env).toEqual({
    DB: "postgres://shop:a%40b@db:5432/orders?sslmode=disable",
    CACHE: "redis://cache:7000",
  });
});
