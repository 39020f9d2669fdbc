/** Rewritten code, given wrapped values, must do what its source does with plain ones. */

import { expect, test } from "bun:test";
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { withoutHelpers } from "../src/core/rewrite/helpers";
import { rewrite } from "../src/core/rewrite/modules";
import { cleanUpAfterEach, discover, harnessFor, INDEX, project, show } from "./runner";
import { seeded } from "./seeded";

cleanUpAfterEach();

const WRAP = `import { wrap } from "${join(import.meta.dir, "../src/core/wrapping/wrap")}";`;

/** `A` and `B` stand for smaller expressions. `log` shows the order of evaluation. */
const FORMS =
  `!A ;; A && B ;; A || B ;; A ?? B ;; A ? B : 7 ;; A === B ;; A !== B ;; A == B ;; typeof A ;; A, B
  ;; A instanceof Array ;; Boolean(A) ;; Object.is(A, B) ;; Array.isArray(A) ;; Number.isInteger(A) ;; log(A)
  ;; [A, 0].includes(B) ;; [A].indexOf(0) ;; new Set([A, B]).size ;; new Map().set(A, 1).has(B)
  ;; [A, B].filter(Boolean).length ;; [A, B].some((x) => x) ;; [1].find(() => A) ;; [A].map(Boolean)[0]
  ;; A?.length ;; A?.toString().startsWith(B) ;; A?.missing.deeper(B) ;; A?.missing?.(B) ;; o?.self.self.is(A)
  ;; o.self?.get().is(A) ;; o.get?.().is(A) ;; (o?.is)(A) ;; o[log("is")](A) ;; o.is.call(o, A) ;; o.tag\`\${A}\`
  ;; new o.Box(A).truthy ;; a ||= B ;; b &&= A ;; o.self.slot ||= A ;; o[log("slot")] &&= A ;; [...A].length
  ;; (() => { switch (A) { case B: return 1; case 0: return 2; } })() ;; (() => { while (A) return 1; })()
  ;; (() => { for (;A;) return[A].includes(B) })() ;; "n" in A ;; typeof nowhere ;; A.toFixed(1)`.split(
    /\s*;;\s*/,
  );

test("any expression has the value, the effects and the text that it has with plain values", async () => {
  const { pick, below } = seeded(13);
  const make = (depth) =>
    depth === 0
      ? pick(["a", "b", "a", "b", "0", '""', "null"])
      : `(${pick(FORMS).replace(/\b[AB]\b/g, () => `(${make(below(depth))})`)})`;
  const sources = Array.from({ length: 200 }, () => `(a, b, o, log) => ${make(3)}`);
  const harness = await harnessFor(
    `${WRAP} import { compiled, outcome, VALUES } from "judge";
    const functions = [\n${sources.join(",\n")}];
    env.test("t", () => {
      for (const [index, source] of ${JSON.stringify(sources)}.entries()) {
        const [original, printed] = [compiled(source), compiled(String(functions[index]))];
        for (let turn = index; turn < index + 12; turn++) {
          const values = [VALUES[turn % 10], VALUES[Math.floor(turn * 1.7) % 10]];
          const [expected, wrapped] = [outcome(original, values), values.map((value) => wrap(value, null))];
          // Getters keep the wrappers from being removed on the way into the package.
          const unseen = { get 0() { return wrapped[0]; }, get 1() { return wrapped[1]; } };
          const what = source + JSON.stringify(values);
          assert.equal(outcome(functions[index], unseen), expected, what);
          assert.equal(outcome(printed, values), expected, "the text of " + what);
        }
      }
    });`,
    {
      "forkspec/node_modules/judge/index.js": `export const compiled = (source) => (0, eval)(source);
        export const VALUES = [0, 1, "", "1", false, true, null, [], [0], { n: 0 }];
        export function outcome(run, values) {
          const trace = [];
          const o = {
            get self() { trace.push("self"); return o; },
            get() { trace.push(this === o); return o; },
            is(value) { trace.push(this === o); return Boolean(value); },
            tag: (_, value) => typeof value,
            Box: class { constructor(value) { this.truthy = Boolean(value); } },
          };
          const log = (value) => (trace.push(value), value);
          try { return JSON.stringify([run(values[0], values[1], o, log), trace]); }
          catch (error) { return JSON.stringify([error.name, trace]); }
        }`,
    },
  );
  await harness.pass("t");
});

test("taking the helpers out of the SDK's own rewritten modules gives the same programs", () => {
  const compile = (code) => new Bun.Transpiler({ loader: "ts", minifyWhitespace: true }).transformSync(code);
  const folder = join(import.meta.dir, "../src/features/compose");
  for (const name of readdirSync(folder)) {
    const source = readFileSync(join(folder, name), "utf8");
    const rewritten = rewrite(source, "ts", null);
    expect(rewritten.split("\n").length).toBe(source.split("\n").length);
    const restored = withoutHelpers(new Bun.Transpiler({ loader: "ts" }).transformSync(rewritten));
    // These forms keep a part of what was added.
    if (!/[|&?]{2}=|\.#\w+\(/.test(source)) expect(compile(restored), name).toBe(compile(source));
  }
});

/** Each must fail on a response of 500, and pass on one of 200. */
const CHECKS = {
  "a condition": `if (!r.ok) throw new Error("no")`,
  "untyped JSON": `const { n } = await r.json(); if (!n) throw new Error("no")`,
  "a string's method": `if ((await r.json()).word.startsWith("b")) throw new Error("no")`,
  "a module of each kind": "await Promise.any(kinds.map(async (check) => check(r)))",
  "node:assert": "(await import('node:assert')).default(r.ok)",
  "Jest's expect": "jest(r.status).not.toBe(500)",
  "bun:test's expect": "bunExpect({ deep: [r.status] }).not.toEqual({ deep: [500] })",
  "a promise for a package": "await jest(r.json()).resolves.not.toEqual({ n: 0, word: 'bad' })",
  "a promise for bun:test": "await bunExpect(Promise.resolve(r.ok)).resolves.toBeTruthy()",
  "a callback of a package": "await library.holds(async () => r.ok)",
  "a callback in options": "await library.holdsIn({ check: () => r.ok })",
  "a callback in a list": "await library.holdsIn([() => r.ok], 0)",
  "a callback in an instance": "await library.holdsIn(new (class { check = () => r.ok; })())",
  "a getter on every object": "library.addShould(); [r.ok].should.hold; ({ ok: r.ok })?.should.hold",
  "a function of a package as a callback": "await Promise.resolve(r.ok).then(library.truthy)",
  "a function that a package has bound": "library.bound(r.ok)",
  "a setting of a package": "library.setting = r.ok; library.obey()",
  "code in a string": "eval(`if (!r.ok) throw new Error('no')`)",
  "a bound function": "library.truthy.bind(null, r.ok)()",
  "an instance":
    "class Box { #secret; constructor(readonly ok) {} }; library.truthy(library.ok(new Box(r.ok)))",
  "a frozen object": "library.truthy(library.ok(Object.freeze({ ok: r.ok })))",
  "a subclass": "new (class extends library.Base { run() { super.check(r.ok); } })().run()",
  "a private member":
    "new (class { #ok = r.ok; #check = library.truthy; run() { this.#ok &&= true; this.#check(this.#ok); } })().run()",
};

const MODULES = {
  "forkspec/node_modules/library/index.js": `exports.truthy = (value) => { if (!value) throw new Error("no"); };
    exports.holds = async (check) => exports.truthy(await check());
    exports.holdsIn = (holder, key = "check") => exports.holds(holder[key]);
    exports.addShould = () => Object.defineProperty(Object.prototype, "should", { configurable: true, get() {
      const values = Object.values(this);
      return { get hold() { values.forEach(exports.truthy); } };
    } });
    exports.ok = (box) => box.ok;
    exports.bound = ((value) => exports.truthy(value)).bind(null);
    exports.obey = () => exports.truthy(exports.setting);
    exports.same = (value) => value;
    exports.Base = class { check(value) { exports.truthy(value); } };`,
  "forkspec/kinds/a.mjs": `export default (r) => { if (!r.ok) throw new Error("no") }`,
  "forkspec/kinds/b.cjs": `module.exports = function (r) {\n"use strict"\nif (this || r.status === 500) throw new Error("no") }`,
  "lib/c.js": `export default (r) => { let ok = r.ok\nok ||= null\nif (ok === null) throw new Error("no") }`,
  "lib/d.tsx": `import { same } from "../forkspec/node_modules/library";
    const h = (_, props) => props;
    export default <T,>(r: T) => { if (!(<a ok={r.ok} />).ok) throw new Error(same("no")); };`,
  "tsconfig.json": `{ "compilerOptions": { "jsx": "react", "jsxFactory": "h" } }`,
};

const IMPORTS = `${WRAP} import library from "library"; import { expect as bunExpect } from "bun:test";
  import { expect as jest } from "${require.resolve("expect")}";
  import a from "../kinds/a.mjs"; import b from "../kinds/b.cjs"; import c from "../../lib/c"; import d from "../../lib/d";
  const kinds = [a, b, c, d];
  const reply = (status) =>
    wrap(Response.json(status === 200 ? { n: 1, word: "good" } : { n: 0, word: "bad" }, { status }), null);`;

test("no check passes on a wrapper, in any module or package", async () => {
  const tests = Object.entries(CHECKS).flatMap(([name, code]) =>
    [200, 500].map(
      (status) => `env.test("${name} ${status}", async () => { const r = reply(${status}); ${code}; });`,
    ),
  );
  const each = `env.test("each kind", () => { for (const check of kinds) check(reply(200)); });`;
  const harness = await harnessFor([IMPORTS, each, ...tests].join("\n"), MODULES);
  await harness.pass("each kind");
  for (const name of Object.keys(CHECKS)) {
    await harness.pass(`${name} 200`);
    expect((await harness.run(`${name} 500`)).failure, name).not.toBeNull();
  }
  const snippet = `const text = await ctx.readFile("lib/c.js"); if (typeof text === "string") throw new Error("plain")`;
  expect((await harness.job({ type: "eval", code: snippet }))?.message).toBe("plain");
});

test("links, identities and unwrap outlast helpers, collections and packages", async () => {
  const harness = await harnessFor(
    `${IMPORTS} import { EventEmitter } from "node:events"; import text from "../kinds/a.mjs" with { type: "text" };
    const pick = (value) => value;
    class Client { constructor(private readonly read) {} get(value) { return { value }; } }
    env.test("links", async (ctx) => {
      const file = await ctx.readFile("lib/c.js");
      const list = [];
      list.push(file);
      const ways = [pick(file), file || "", new Client(1).get(file).value, list.map(pick)[0], pick.call(null, file),
        new Map([["a", file]]).get("a"), await new Promise((resolve) => resolve(file)), await ctx.step("s", () => file),
        (await Promise.all([file]).then((all) => all))[0], pick.bind(null)(file)];
      for (const way of ways) expect(way).toContain("ok");
    });
    env.test("identities", async (ctx) => {
      const file = await ctx.readFile("lib/c.js");
      const holder = { file };
      assert(library.same(holder) === holder && library.same(pick) === pick && library.same(Client) === Client);
      assert(library.same(file).unwrap() === [...new Set([file])][0]?.transform("same", pick).unwrap());
      const [events, heard] = [new EventEmitter(), []];
      const hear = (value) => heard.push(value);
      events.on("a", hear).emit("a", 1);
      events.off("a", hear).emit("a", 2);
      assert.deepEqual(heard, [1]);
      const listeners = [hear];
      jest(listeners).toContain(hear);
      assert(listeners[0] === hear && listeners.indexOf(hear) === 0);
      assert.equal(text, ${JSON.stringify(MODULES["forkspec/kinds/a.mjs"])});
      assert.equal(String((row) => row.ok && row.has(typeof row)), "(row) => row.ok && row.has(typeof row)");
    });
    env.test("not awaited", async (ctx) => { library.same(ctx.readFile("lib/c.js")); await Bun.sleep(50); });
    env.test("async predicate", () => { [1].every(async () => false); });
    env.test("promising predicate", () => { wrap([1], null).some(() => Promise.resolve(false)); });`,
    MODULES,
  );
  const assertions = (await harness.pass("links")).filter(({ kind }) => kind === "assertion");
  expect(assertions.map(({ sourceSeq }) => sourceSeq)).toEqual(Array(10).fill(1));
  await harness.pass("identities");
  expect((await harness.run("not awaited")).failure.message).toContain("was not awaited");
  for (const name of ["async predicate", "promising predicate"])
    expect((await harness.run(name)).failure.message).toContain("gives a promise");
});

test("a failure has the place and the words of the source", async () => {
  const lines = [
    `env.test("0", () => { const a = { b: 1 }; if (a.b === 1 && !a.c) expectRaw("é", a.b || a).toBe(a); });`,
    `env.test("1", () => { const a = { b: 1 }; if (a.b === 1) a.missing(a); });`,
    `env.test("2", () => { const a = [1]; if (a.includes(a[0])) throw new RangeError(a.join(a)); });`,
  ];
  const harness = await harnessFor(lines.join("\r\n"));
  const failures = [];
  for (const index of lines.keys()) failures.push((await harness.run(String(index))).failure);
  expect(failures.map(({ location }) => location.text.slice(location.column - 1).split("(")[0])).toEqual([
    "toBe",
    "missing",
    "RangeError",
  ]);
  expect(failures[1].message).toStartWith("TypeError: a.missing is not a function. (In 'a.missing(a)'");
});

test("a package of the project that can't be imported is told from one that isn't installed", async () => {
  const help = async (specifier, files) => {
    const root = project({
      "forkspec/index.ts": `import "${specifier}";\n${INDEX}`,
      "packages/core/package.json": `{ "name": "@shop/core", "exports": { ".": { "types": "./dist/index.d.ts", "import": "./dist/index.js" } } }`,
      "packages/core/src/index.ts": "",
      ...files,
    });
    if (!files) {
      mkdirSync(join(root, "node_modules/@shop"), { recursive: true });
      symlinkSync("../../packages/core", join(root, "node_modules/@shop/core"));
    }
    return show((await discover(root)).problem).split("help: ")[1];
  };
  const workspace = { "package.json": `{ "workspaces": ["packages/*"] }` };
  const unbuilt = `packages/core/dist/index.js doesn't exist: build the package in packages/core/ before the run, or import its source, as "../packages/core/src/index"`;
  expect(await help("@shop/core")).toBe(unbuilt);
  expect(await help("@shop/core", { "pnpm-workspace.yaml": "packages:\n  - packages/*" })).toBe(unbuilt);
  expect(await help("@shop/core", { ...workspace, "packages/core/dist/index.js": "" })).toEndWith(
    `import it as "../packages/core/dist/index.js"`,
  );
  expect(await help("@shop/other", workspace)).toBe("add it to the dependencies in forkspec/package.json");
});
