import { expect, test } from "bun:test";
import { isNotYet, noteRow } from "../src/api/ops/arrival";
import { cleanUpAfterEach, harnessFor } from "./runner";

cleanUpAfterEach();

const HELPERS = `import { strictEqual } from "node:assert"; import { verify, Form } from "../helpers";
  import byDefault from "../checks"; const { confirm: cjs, later } = require("../old.cjs"); const whole = require("../whole.cjs");
  const wrong = () => expectRaw("one", 1).toBe(2);
  const sleep = (ms) => new Promise((done) => setTimeout(done, ms));
  const never = new Promise(() => {});`;

const FILES = {
  "forkspec/helpers.ts": `import assert from "node:assert";
    export function verify(ok) { if (!ok) throw new Error("expected it to be ok"); }
    export class Form { total() { assert(false); } get() { expect(1); } reject() { expect(1); } }`,
  "forkspec/checks/index.ts": `import assert from "node:assert"; export default (ok) => assert(ok);`,
  "forkspec/old.cjs": `const { strictEqual } = require("node:assert");
    exports.confirm = (n) => strictEqual(n, 1);
    exports.later = () => setTimeout(() => strictEqual(2, 1), 40);`,
  "forkspec/whole.cjs": `const same = require("node:assert").equal; module.exports = function (n) { same(n, 1); };`,
};

/** Each is still waiting when its body returns, and fails soon after. */
const LATE = [
  `setTimeout(() => expectRaw("one", 1).toBe(2), 40)`,
  "setTimeout(wrong, 40).unref()",
  "const timer = setInterval(() => { clearInterval(timer); strictEqual(1, 2); }, 40)",
  "setTimeout(() => verify(false), 40)",
  "setTimeout(() => new Form().total(), 40)",
  "require('node:timers').setTimeout(() => setTimeout(wrong, 20), 20)",
  "void (async () => { await Bun.sleep(20); await sleep(20); wrong(); })()",
  "[1].forEach(async (n) => { await sleep(40); if (n) throw new Error('late'); })",
  "sleep(40).then(wrong)",
  "sleep(40).finally(() => wrong())",
  "sleep(40).then(() => Promise.reject(1)).catch(wrong)",
  "const form = new Form(); setTimeout(form.total.bind(form), 40)",
  "setTimeout(() => byDefault(false), 40)",
  "setTimeout(() => cjs(2), 40)",
  "setTimeout(() => whole(2), 40)",
  "later()",
  "const schema = { parse: JSON.parse }; setTimeout(() => schema.parse(''), 40)",
  "setTimeout(() => ({ get should() { return JSON.parse('') } }).should.be.true, 40)",
  "const defer = async (run) => { await sleep(40); run(); }; defer(() => wrong())",
  "void (async () => { for (let n = 0; ; n++) { verify(n < 2); await sleep(20); } })()",
];

const INNOCENT = [
  "await Promise.race([sleep(1), new Promise((_, reject) => setTimeout(() => reject(new Error('slow')), 6e4))])",
  "await Promise.race([sleep(1), sleep(6e4).then(() => assert.fail('slow'))])",
  "await Promise.race([sleep(1), (async () => { await sleep(6e4); if (never) throw new Error('slow'); })()])",
  "await Promise.race([sleep(1), never.then(wrong)])",
  "const beats = new Map(); setInterval(() => beats.get(1), 6e4)",
  "sleep(6e4).catch((error) => { if (error.name !== 'AbortError') throw error; })",
  "const query = { should: [] }; setInterval(() => query.should.length, 6e4)",
  "setInterval(() => JSON.parse('1'), 6e4)",
  "clearTimeout(setTimeout(wrong, 6e4))",
  "void (async () => { for (;;) verify(await never); })()",
  "void (async () => { expectRaw('one', 1).toBe(1); await sleep(6e4); })()",
  "setTimeout(() => expectRaw('one', 1).toBe(1), 40)",
];

test("an assertion that is left for later decides its own test, and other timers decide nothing", async () => {
  const bodies = [...LATE, ...INNOCENT, "setTimeout(wrong, 6e4)"];
  const tests = bodies.map((body, index) => `env.test("${index}", async () => { ${body}; });`);
  const harness = await harnessFor([HELPERS, ...tests].join("\n"), FILES);
  const failure = async (body) => (await harness.run(String(bodies.indexOf(body)))).failure;
  for (const body of LATE) expect(`${(await failure(body))?.message}`, body).toMatch(/^(uncaught|unhandled)/);
  for (const body of INNOCENT) expect(await failure(body), body).toBeNull();
  expect(await failure(bodies.at(-1))).toMatchObject({
    message: expect.stringContaining("a timer that holds an assertion is still set"),
    location: { line: 3 },
  });
});

test("a poll goes on while its probe finds nothing", () => {
  const nothing = [
    null,
    undefined,
    false,
    0,
    0n,
    Number.NaN,
    "",
    "0",
    " 0\n",
    [],
    {},
    new Set(),
    Buffer.alloc(0),
    { count: 0 },
    { rowCount: 0, rows: [] },
  ];
  const noRows = [[{ count: "0" }], noteRow({ n: "0" }), [noteRow({ found: false, latest: null })]];
  const found = [true, -1, "00", "no", [0], { left: 0 }, { count: 0, id: 1 }, new Date(0), new Response()];
  const rows = [[noteRow({ n: "1" })], noteRow({ id: 1, n: 0 }), [noteRow({ n: 0 }), noteRow({ n: 0 })]];
  expect([...nothing, ...noRows, ...found, ...rows].filter(isNotYet)).toEqual([...nothing, ...noRows]);
});
