import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { builtIn, setupDigest } from "../src/api/define/setups";
import { cleanUpAfterEach, Harness, IMAGE, project } from "./runner";

cleanUpAfterEach();

test("the digest follows the setups, and what the components close over", () => {
  const compile = (source) => new Function(`return ${source}`)();
  const digest = ({ setup = "() => 1", helpers = "() => 1", files = ["1.sql"], own = "() => 1", port = 1 }) =>
    setupDigest(compile(setup), {
      app: { helpers: compile(helpers) },
      db: { setup: builtIn(() => {}, { files, setup: compile(own) }), helpers: builtIn(() => {}, { port }) },
    });
  const edits = [{}, { setup: "() => 2" }, { files: ["2.sql"] }, { own: "() => 2" }, { port: 2 }];
  expect(new Set(edits.map(digest)).size).toBe(edits.length);
  expect(digest({ helpers: "() => 2" })).toBe(digest({}));
});

const fake = (top = "", word = "word") => `import { defineFake } from "forkspec";
import word from "./word.json";
${top}
export const pay = defineFake({
  name: "pay", hostnames: ["pay.test"], handler: () => new Response(), helpers: () => ({ word: ${word} }),
});`;

let previous = null;

async function boot({ top = "", fields = "setup() {}", pay = fake() }) {
  // Fakes are served on a fixed port.
  previous?.kill(9);
  await previous?.exited;
  const root = project({
    "seed.sql": "",
    "other.txt": "",
    "node_modules/left/index.js": "",
    "forkspec/shared.ts": "export const rows = [];",
    "forkspec/word.json": `"old"`,
    "forkspec/pay.ts": pay,
    "forkspec/index.ts": `import { defineEnvironment } from "forkspec"; import { pay } from "./pay";
      import "./shared"; await Bun.file("other.txt").text(); let left; ${top}
      const env = defineEnvironment({ name: "shop", services: { app: { image: ${IMAGE}, ${fields} } }, fakes: { pay } });
      env.test("tell", (ctx) => { throw new Error(left + " " + ctx.fakes.pay.word); });
      export default env.project();`,
  });
  const harness = await Harness.start(root);
  previous = harness.child;
  expect([await harness.setup("app"), await harness.setup()]).toEqual([null, null]);
  const state = () => {
    const lines = harness.journal();
    return {
      reads: lines.flatMap((line) => line.boot ?? []),
      attached: lines.find((line) => line.attached)?.attached,
      ownCode: lines.findLast((line) => line.booted !== undefined).booted,
    };
  };
  const edit = async (path, text) => {
    writeFileSync(join(root, "forkspec", path), text);
    return (await harness.job({ type: "load" }))?.message ?? state().attached;
  };
  return { ...state(), harness, edit };
}

test("a boot tells what its setups read, and whether they are the suite's own", async () => {
  expect(await boot({ fields: "helpers: () => ({})" })).toMatchObject({ reads: [], ownCode: null });
  const { reads, attached, ownCode } = await boot({ fields: `setup: (ctx) => ctx.readFile("seed.sql")` });
  expect([reads, attached]).toEqual([[{ file: "seed.sql" }], undefined]);
  const fakeFiles = ["forkspec/pay.ts", "forkspec/word.json"];
  expect(ownCode).toEqual({ what: `the setup of service "app"`, fakeFiles });
});

test("a fake's files are imported again, and what the setup left stays", async () => {
  const { harness, edit } = await boot({ fields: `setup() { left = "kept"; }` });
  expect(await edit("word.json", `"new"`)).toBeUndefined();
  expect(await edit("pay.ts", fake("", `word + "er"`))).toBeUndefined();
  expect((await harness.run("tell")).failure.message).toBe("kept newer");
});

test("a file that the rest of the suite could feel is not a fake's alone", async () => {
  const tops = [`import "./shared";`, `import "left";`, "export let count = 0;", "export const rows = [];"];
  for (const top of tops) expect((await boot({ pay: fake(top) })).ownCode.fakeFiles, top).toEqual([]);
  const { ownCode } = await boot({ top: `await Bun.file("forkspec/word.json").text();` });
  expect(ownCode.fakeFiles).toEqual(["forkspec/pay.ts"]);
});

test("an edit to a fake's file that reaches beyond it is refused", async () => {
  const url = `export const URL = "old";`;
  for (const [top, why] of [
    [`export const URL = "new";`, "the export `URL` of forkspec/pay.ts changed"],
    [`${url} import "./shared";`, "forkspec/pay.ts is no longer only for fakes"],
    [`${url} process.env.SEED = "new";`, "the suite changes `process.env.SEED`"],
    [`${url} globalThis.seed = 1;`, "the suite changes `seed`"],
  ]) {
    expect(await (await boot({ pay: fake(url) })).edit("pay.ts", fake(top))).toContain(why);
  }
});

test("a used fake, or a module's socket, timer or patch, ties the boot to all its modules", async () => {
  expect((await boot({ fields: "setup: (ctx) => ctx.fakes.pay" })).attached).toBe(
    `the boot used the fake "pay"`,
  );
  const net = `import net from "node:net"; import http from "node:http"; import dgram from "node:dgram";`;
  const socket = /^the suite .* during the boot$/;
  for (const [top, why] of [
    [`net.createServer().listen(0, "127.0.0.1");`, socket],
    [`http.createServer().listen(0, "127.0.0.1");`, socket],
    [`net.connect("/no/such/socket").on("error", () => {});`, socket],
    [`dgram.createSocket("udp4").bind(0, "127.0.0.1");`, socket],
    ["setInterval(() => {}, 1000).unref();", "a module set a timer"],
    ["Array.prototype.last = () => 1;", "`Array.prototype.last`, which a setup may call"],
    ["globalThis.btoa = () => '';", "`btoa`, which a setup may call"],
  ]) {
    expect((await boot({ top: net + top })).attached, top).toMatch(why);
  }
});
