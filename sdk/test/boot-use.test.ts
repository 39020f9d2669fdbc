// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the strings are source code
import { expect, test } from "bun:test";
import { examine } from "../src/reads/self-contained";
import { builtIn, setupCode } from "../src/reads/setup-code";
import { cleanUpAfterEach, Harness, IMAGE, project } from "./runner";

cleanUpAfterEach();

const compile = (source) => new Function(`return ${source}`)();
const fault = (source, isHelpers = false) => examine(compile(source), isHelpers).fault;

test("a setup that works through ctx is self-contained", () => {
  for (const source of [
    "async (ctx) => { await ctx.svc.db.sql`insert into t values (${await ctx.readFile('a')})`; }",
    "({ async setup({ exec }) { for (const n of [1, 2]) expect(await exec('a', `b ${n}`)).toBe(1); } }).setup",
    "async function () { const body = {}; body.a = process.env.A; await fetch('x', { body: JSON.stringify(body) }); }",
    "async () => { await Bun.sleep(5); await new Promise((done) => setTimeout(done, 5)); }",
    "async (ctx) => { let n = 0; const seed = (name) => ctx.exec(name, n++); await Promise.all(['a'].map(seed)); }",
  ]) {
    expect(fault(source), source).toBeUndefined();
  }
  expect(
    fault(
      "(ctx) => { const url = `http://${ctx.service}`; return { url, get: async (path) => { const all = []; all[0] = await fetch(url + path); return all; } }; }",
      true,
    ),
  ).toBeUndefined();
});

test("any other is not, and says why", () => {
  const setups = [
    "(ctx) => seed(ctx)",
    "(ctx) => ({ seed })",
    "(ctx, rows = ROWS) => rows",
    "() => { { let token; } token = 1; }",
    "() => { globalThis.token = 1; }",
    "() => { process.env.TOKEN = 'a'; }",
    "() => { Math.random = () => 1; }",
    "(ctx) => { const app = ctx.svc.app; app.token ??= 1; }",
    "(ctx) => { let app = {}; app = ctx.svc.app; [app.token] = [1]; }",
    "(ctx) => Object.assign(ctx.svc.app, { token: 1 })",
    "() => { setInterval(() => {}, 1); }",
    "() => { setTimeout(() => {}, 1); }",
    "() => { (async () => { await Bun.sleep(1); })(); }",
    "() => new WebSocket('ws://app')",
    "() => import('./seed')",
    "() => eval('seed')",
    "() => (() => {}).constructor('return this')()",
    "({ setup() { this.token; } }).setup",
    "(() => {}).bind(null)",
  ];
  const helpers = [
    "() => { let token; return { login() { token = 1; } }; }",
    "() => { const seen = []; return { add: (one) => seen.push(one) }; }",
    "() => { const state = {}; return { login() { state.token = 1; } }; }",
    "() => ({ id: Math.random() })",
  ];
  const lines = [
    ...setups.map((source) => `${source}\n  ${fault(source)}`),
    ...helpers.map((source) => `${source}\n  ${fault(source, true)}`),
  ];
  expect(lines.filter((line) => line.endsWith("undefined"))).toEqual([]);
  expect(lines.join("\n")).toMatchSnapshot();
});

test("the digest follows the setups, what they close over and the helpers that they name", () => {
  const digest = ({
    setup = "(ctx) => ctx.svc.app.seed()",
    app = "() => 1",
    other = "() => 1",
    files = ["1.sql"],
    own = "() => 1",
  }) =>
    setupCode({
      setup: compile(setup),
      services: {
        app: { helpers: compile(app) },
        other: { helpers: compile(other) },
        db: { setup: builtIn(() => {}, { files, setup: compile(own) }) },
      },
    });
  const edits = [
    {},
    { setup: "(ctx) => ctx.svc.app.sow()" },
    { app: "() => 2" },
    { files: ["2.sql"] },
    { own: "() => 2" },
  ];
  expect(new Set(edits.map(digest)).size).toBe(edits.length);
  expect(digest({ other: "() => 2" })).toBe(digest({}));
});

async function boot(top, fields) {
  const harness = await Harness.start(
    project({
      "seed.sql": "",
      "other.txt": "",
      "forkspec/app.ts": `import { expect } from "forkspec"; ${top}\nexport const app = { image: ${IMAGE}, ${fields} };`,
      "forkspec/index.ts": `import { defineEnvironment, defineFake } from "forkspec"; import { app } from "./app";
        await Bun.file("other.txt").text();
        const fakes = ${fields.includes("fakes")} ? { stripe: defineFake({ name: "stripe", hostnames: ["stripe.test"], helpers: () => ({}), handler: () => new Response() }) } : {};
        export default defineEnvironment({ name: "shop", services: { app }, fakes }).project();`,
    }),
  );
  harness.answer = () => ({ type: "done" });
  expect([await harness.setup("app"), await harness.setup()]).toEqual([null, null]);
  const refusal = (await harness.job({ type: "load" }))?.message;
  const lines = harness.journal();
  expect(lines).toContain("booted");
  return {
    reads: lines.flatMap((line) => line.boot ?? []),
    attached: lines.find((line) => line.attached)?.attached,
    refusal,
  };
}

test("a boot's reads are those of its setups", async () => {
  const fields = `helpers: (ctx) => ({ seed: () => ctx.readFile("seed.sql") }),
    async setup(ctx: any) { expect(await ctx.svc.app.seed()).toBe(""); new URL("http://app"); }`;
  expect(await boot("", fields)).toEqual({ reads: [{ file: "seed.sql" }], attached: undefined });
});

test("a boot that used or left something in the harness is attached", async () => {
  const boots = [];
  for (const [top, fields] of [
    ["const seed = () => {};", "setup: () => seed()"],
    ["let URL = String(1);", "setup: () => URL"],
    ["globalThis.fetch = () => {};", "setup: () => fetch()"],
    ["const base = [];", "setup: (ctx) => ctx.svc.app.all(), helpers: () => ({ all: () => base })"],
    ["", "setup: (ctx) => ctx.fakes.stripe"],
    ["", `setup: (ctx) => ctx.stopService("app")`],
  ]) {
    boots.push(await boot(top, fields));
  }
  const reasons = boots.map(({ attached }) => attached);
  expect(reasons).toMatchSnapshot();
  // Only these two can come about with no change to the setup's own text.
  expect(boots.flatMap(({ refusal }) => refusal ?? [])).toEqual(reasons.slice(1, 3));
});

test("a socket of a module's own, or a patched built-in, ties the boot to its harness", async () => {
  const net = `import net from "node:net"; import http from "node:http"; import dgram from "node:dgram";`;
  const sockets = [
    `net.createServer().listen(0, "127.0.0.1");`,
    `http.createServer().listen(0, "127.0.0.1");`,
    `net.connect("/no/such/socket").on("error", () => {});`,
    `dgram.createSocket("udp4").bind(0, "127.0.0.1");`,
  ];
  for (const top of sockets) {
    expect((await boot(net + top, "setup() {}")).attached, top).toMatch(/^the suite .* during the boot$/);
  }
  const patches = [
    ["String.prototype.bold = () => '';", "String.prototype.bold"],
    ["JSON.isRawJSON = () => true;", "JSON.isRawJSON"],
    ["Array.prototype.last = () => 1;", "Array.prototype.last"],
    ["globalThis.btoa = () => '';", "btoa"],
  ];
  for (const [top, name] of patches) {
    const { attached, refusal } = await boot(top, "setup() {}");
    const reason = `the suite changes \`${name}\`, which a setup may call`;
    expect([attached, refusal]).toEqual([reason, reason]);
  }
});
