import { expect, test } from "bun:test";
import { readdirSync, readlinkSync } from "node:fs";
import { checkSameEnvironment } from "../src/harness/boot/same-environment";
import { harnessWith } from "./fakes-suite";
import { cleanUpAfterEach, Harness, harnessFor, IMAGE, INDEX, project, show } from "./runner";

cleanUpAfterEach();

const executed = ({ command }) => ({ type: "exec", stdout: command.at(-1), stderr: "", exitCode: 0 });

test("a child gets its ancestors' values and module state, after a hang-up", async () => {
  const harness = await harnessFor(`let counter = 0;
    const root = env.test("root", async (ctx) => {
      counter++;
      return { map: new Map([[1, 2]]), result: await ctx.exec("app", "one"), run: (text) => ctx.exec("app", text) };
    });
    const middle = env.group("g", () => env.test("middle", { dependsOn: root }, () => () => counter));
    env.test("leaf", { dependsOn: middle }, async (ctx) => {
      const fresh = await ctx.of(root).run("two");
      expect(ctx.of(root).result.stdout).toBe("one");
      expect(fresh.stdout).toBe("two");
      assert.equal(ctx.parent(), 1);
      assert.equal(ctx.of(root).map.get(1), 2);
    });
    env.test("stranger", { dependsOn: root }, (ctx) => ctx.of(middle));`);
  harness.answer = executed;
  expect((await harness.run("middle")).failure.message).toBe('its parent "root" has not run in this fork');
  await harness.pass("root");
  await harness.hangUp();
  await harness.connect();
  await harness.pass("middle");
  const events = await harness.pass("leaf");
  expect(events.map(({ seq, sourceSeq, path }) => [seq, sourceSeq, path]).slice(0, 3)).toEqual([
    [1, undefined, undefined],
    [2, null, ["stdout"]],
    [3, 1, ["stdout"]],
  ]);
  expect(show((await harness.run("stranger")).failure)).toMatchSnapshot();
});

test("a hang-up leaves the harness with only its listener", async () => {
  const harness = await harnessFor(`env.test("t", () => {});`);
  const folder = `/proc/${harness.child.pid}/fd`;
  const sockets = () =>
    readdirSync(folder).filter((fd) => readlinkSync(`${folder}/${fd}`).startsWith("socket:"));
  await harness.pass("t");
  const connected = sockets().length;
  for (let round = 0; round < 3; round++) {
    await harness.hangUp();
    expect(sockets()).toHaveLength(connected - 1);
    await harness.connect();
    await harness.pass("t");
  }
});

test("a test's module is imported only when it is about to run", async () => {
  const harness = await harnessFor(`env.test("a", () => assert.equal(globalThis.loaded, undefined));`, {
    "forkspec/tests/b.ts": `import { env } from "../index"; globalThis.loaded = true; env.test("b", () => {});`,
  });
  await harness.pass("a");
  await harness.pass("b");
  expect((await harness.run("a")).failure.actual).toBe("true");
});

test("setups run side by side, wrap their results and send no events", async () => {
  const harness = await Harness.start(
    project({
      "forkspec/index.ts": `import { defineEnvironment, expect } from "forkspec";
        const both = Promise.withResolvers();
        let made = 0;
        export const env = defineEnvironment({ name: "shop", services: {
          a: { image: ${IMAGE}, setup: () => both.promise,
               helpers: (ctx) => ({ made: ++made, say: (text) => ctx.exec(ctx.service, text) }) },
          b: { image: ${IMAGE}, async setup(ctx) { both.resolve((await ctx.svc.a.say("hi")).stdout.unwrap()); } },
          c: { image: ${IMAGE}, setup(ctx) { ctx.exec("c", "forgotten"); } },
        }, async setup(ctx) {
          expect((await ctx.svc.a.say("made " + ctx.svc.a.made)).stdout).toBe("made 2");
        } });
        export default env.project();`,
    }),
  );
  harness.answer = executed;
  expect(await Promise.all([harness.setup("a"), harness.setup("b")])).toEqual([null, null]);
  expect(harness.requests[0].service).toBe("a");
  expect((await harness.setup("c")).message).toStartWith('exec in "c" was not awaited');
  expect(await harness.setup()).toMatchObject({ actual: '"made 1"', seq: null, location: { line: 10 } });
  expect(harness.sent).toEqual([]);
});

const MUST_FAIL = {
  "a thrown error": `throw new RangeError("too far")`,
  "a thrown string": `throw "oops"`,
  "a thrown undefined": `throw undefined`,
  "an unhandled rejection": `Promise.reject(new Error("lost"))`,
  "an assertion in a forgotten async callback": `[1].forEach(async (n) => { await null; expectRaw("n", n).toBe(2); })`,
  "an exception in a timer": `setTimeout(() => { throw new Error("late"); }); await new Promise(() => {})`,
  "process.exit": `process.exit(0)`,
  "a caught process.exit": `try { process.exit(0); } catch {}`,
  "an imported exit": `(await import("node:process")).exit(0)`,
  "an op without await": `ctx.exec("app", "never")`,
  "a failed op without await": `ctx.readFile("nope"); await new Promise(() => {})`,
  "a settled op without await": `ctx.readFile("note"); await Bun.sleep(50)`,
  "a poll as a condition": `if (!ctx.poll("p", () => true)) throw 1; await Bun.sleep(5)`,
  "a settled rejects without await": `expect(Promise.reject(1)).rejects.toBe(1); await Bun.sleep(5)`,
  "an op in a function without await": `(async () => { await ctx.exec("app", "never"); })()`,
  "a list of pending ops as the result": `return [ctx.exec("app", "never")]`,
  "a misspelt service's helpers": `ctx.svc.ap.get()`,
  "a step without await": `ctx.step("s", () => new Promise(() => {}))`,
  "an op without await in a probe": `await ctx.poll("p", () => { ctx.exec("app", "never"); return 1; })`,
  "rejects without await": `expect(new Promise(() => {})).rejects.toThrow()`,
  "assert.rejects without await": `assert.rejects(new Promise(() => {}))`,
  "a promise as the value": `expect(ctx.exec("app", "never")).toBeTruthy()`,
  "a matcher that is not called": `expect(await ctx.readFile("note")).toBeFalsy`,
  "a wrapped false in assert": `assert((await ctx.readFile("note")).transform("empty", (text) => !text))`,
  "an unknown service": `await ctx.exec("ap", "true")`,
  "an unknown option": `await ctx.exec("app", "true", { cwd: "/" })`,
  "a service without helpers": `ctx.svc.app`,
  "a refusal by the runner": `await ctx.logs("app")`,
  "a file outside the project": `await ctx.readFile("../note")`,
  "a test inside a test": `env.test("inner", () => {})`,
  "a cut from itself": `await ctx.network.cut("app", "app")`,
  "a diff": `expectRaw("the order", { id: 1, items: ["a", "b"] }).toEqual({ items: ["a", "c"], id: expect.any(Number) })`,
  "invisible characters": `expect(await ctx.readFile("note")).toBe("one\\ntwo\\u00a0")`,
};

test("nothing that went wrong passes, and the next test is unharmed", async () => {
  const source = Object.entries(MUST_FAIL).map(
    ([name, body]) => `env.test("${name}", async (ctx) => {\n${body};\n});`,
  );
  const harness = await harnessFor(`${source.join("\n")}\nenv.test("fine", () => {});`, {
    note: "one\ntwo ",
  });
  harness.answer = ({ type }) =>
    type === "exec" ? new Promise(() => {}) : { type: "error", message: "no log" };
  for (const name of Object.keys(MUST_FAIL)) {
    const { failure } = await harness.run(name);
    expect(failure, name).not.toBeNull();
    expect(show(failure)).toMatchSnapshot(name);
    await harness.pass("fine");
  }
});

test("an error between tests fails the next one", async () => {
  const harness = await harnessFor(`
    env.test("arms", () => void process.once("SIGUSR2", () => { throw new Error("late"); }));
    env.test("next", () => {});`);
  await harness.pass("arms");
  harness.child.kill("SIGUSR2");
  await harness.child.stderr.getReader().read();
  expect((await harness.run("next")).failure.message).toBe(
    "before this began, earlier code failed: uncaught exception: late",
  );
});

test("an op that a failed test left running doesn't fail the next", async () => {
  const harness = await harnessFor(`const stop = Promise.withResolvers();
    env.test("fails", (ctx) => void ctx.step("s", () => stop.promise));
    env.test("next", () => { stop.reject(new Error("late")); return Bun.sleep(5); });`);
  expect((await harness.run("fails")).failure.message).toStartWith('step "s" was not awaited');
  await harness.pass("next");
});

test("a failure points at the innermost line of the user's code, and at its event", async () => {
  const harness = await harnessFor(
    `import { check } from "../checks";\nenv.test("t", (ctx) => check(ctx));`,
    {
      "forkspec/checks.ts": `import { expect } from "forkspec";
interface Erased { line: true }
export const check = async (ctx) => expect((await ctx.exec("app", "x")).exitCode, "the exit code").toBe(1);`,
    },
  );
  harness.answer = executed;
  const { failure, events } = await harness.run("t");
  expect(failure).toMatchObject({
    message: "the exit code: expected 0 to be 1",
    location: { file: "forkspec/checks.ts", line: 3 },
    expected: "1",
    actual: "0",
    seq: 2,
  });
  expect(events[1]).toMatchObject({
    passed: false,
    message: "the exit code",
    sourceSeq: 1,
    path: ["exitCode"],
  });
});

test("an op's event arrives even if the test then loops for ever", async () => {
  const harness = await harnessFor(`env.test("t", (ctx) => ctx.step("spin", () => { for (;;); }));`);
  void harness.run("t");
  while (harness.sent.length === 0) await Bun.sleep(5);
  expect(harness.sent).toMatchObject([{ kind: "step", label: "spin", durationMs: null }]);
});

test("a suite that no longer loads fails the job, not the harness", async () => {
  const guard = `if (process.argv[1].endsWith("main.ts")) throw new Error("only now");\n`;
  const harness = await harnessFor(`env.test("t", () => {});`, { "forkspec/index.ts": guard + INDEX });
  expect((await harness.run("t")).failure.message).toStartWith(
    "forkspec/index.ts threw while loading: only now",
  );
  expect((await harness.setup()).location).toMatchObject({ file: "forkspec/index.ts", line: 1 });
});

test("a listed project runs its tests", async () => {
  const index = INDEX.replace(
    "env.project()",
    `env.project([env.test("t", () => { throw new Error("ran"); })])`,
  );
  const harness = await Harness.start(project({ "forkspec/index.ts": index }));
  expect((await harness.run("t")).failure.message).toBe("ran");
});

test("every way to await an op counts", async () => {
  const harness = await harnessFor(`const parent = env.test("parent", async (ctx) => {
      const run = () => ctx.exec("app", "x");
      const [early, handed] = [run(), run()];
      await Promise.all([run(), run()]);
      await Promise.allSettled([run()]);
      for await (const _ of [run()]);
      await (async () => run())();
      await ctx.step("s", run);
      await ctx.poll("p", run);
      await run().finally(() => {});
      await expect(run()).resolves.toBeTruthy();
      await expect(ctx.readFile("nope")).rejects.toThrow();
      await assert.rejects(ctx.readFile("nope"));
      await early;
      return { deep: new Map([[1, [handed]]]) };
    });
    env.test("child", { dependsOn: parent }, async (ctx) => expect((await ctx.parent.deep.get(1)[0]).stdout).toBe("x"));`);
  harness.answer = executed;
  await harness.pass("parent");
  await harness.pass("child");
});

test("misuse is never the failure that `fails` expects", async () => {
  const misuse = [
    `await ctx.exec("ap", "true")`,
    `ctx.svc.ap.get()`,
    `await ctx.fetch("/users")`,
    `ctx.exec("app", "x")`,
    `expect(ctx.exec("app", "x").exitCode).toBe(0)`,
    `expect(Promise.resolve(1)).toBe(1)`,
    `assert(Promise.resolve(1))`,
    `expect(null).toBeNull`,
    `misspelt()`,
  ];
  const expected = [
    `expect((await ctx.exec("app", "x")).exitCode).toBe(1)`,
    `await Promise.all([ctx.exec("app", "x"), Promise.reject(new Error("no"))])`,
    `expect(null).toBe(await ctx.readFile("nope"))`,
  ];
  const bodies = [...misuse, ...expected];
  const harness = await harnessFor(
    bodies.map((body, n) => `env.test("${n}", { fails: true }, async (ctx) => { ${body}; });`).join("\n"),
  );
  harness.answer = executed;
  for (const [n, body] of bodies.entries()) {
    const { message, kind } = (await harness.run(String(n))).failure;
    expect(kind, body).toBe(misuse.includes(body) ? "misuse" : "ordinary");
    expect(message.startsWith("misuse in a test marked `fails`: "), body).toBe(misuse.includes(body));
  }
});

test("a failure says whether it has help of its own", async () => {
  const bodies = [
    [`await ctx.fetch("/users")`, true],
    [`await ctx.poll("none", () => 0, { timeout: 20 })`, true],
    [`await ctx.poll("no", () => false, { timeout: 20 })`, false],
    [`throw new Error("no")`, false],
  ];
  const tests = bodies.map(([body], n) => `env.test("${n}", async (ctx) => { ${body}; });`);
  const harness = await harnessFor(tests.join("\n"));
  for (const [n, [body, hasHelp]] of bodies.entries()) {
    expect((await harness.run(String(n))).failure.hasHelp, body).toBe(hasHelp);
  }
});

test("an environment that differs from discovery's fails the boot", async () => {
  const index = INDEX.replace("app: {", "app: { env: { location: crypto.randomUUID() },");
  const harness = await Harness.start(project({ "forkspec/index.ts": index }));
  expect(show(await harness.setup())).toMatchSnapshot();
  expect(await harness.setup("app")).toEqual(await harness.setup());
});

test("environments are compared by what they mean", () => {
  const app = { name: "app", location: null, env: { B: "", A: "" }, ports: [1], readyTimeoutSecs: 2 };
  const own = {
    name: "shop",
    clockStart: null,
    services: [app],
    fakes: [{ key: "pay", hostnames: ["a.test"] }],
  };
  const written = `{"fakes":[{"key":"pay","hostnames":["a.test"]}],"name":"shop","services":[
    {"name":"app","location":{"line":1},"env":{"A":"","B":""},"ports":[1],"readyTimeoutSecs":2.0}]}`;
  const check = (text) => () => checkSameEnvironment(own, `${project({ file: text })}/file`);
  expect(check(written)).not.toThrow();
  expect(check(written.replace("[1]", "[1,2]"))).toThrow('service "app": "ports[1]" is different');
  expect(check(written.replace("a.test", "b.test"))).toThrow('fake "pay": "hostnames[0]" is different');
  expect(check(written.replace('"app"', '"web"'))).toThrow('the environment: "services" is different');
});

test("a test that is defined late in the harness fails the running one, even if that is caught", async () => {
  const harness = await harnessFor(`const go = Promise.withResolvers();
    const late = go.promise.then(() => env.test("late", () => {})).catch(() => {});
    env.test("t", () => { go.resolve(); return late; });`);
  expect((await harness.run("t")).failure.message).toStartWith('test "late" is defined after its module');
});

test.each(["node:assert", "node:assert/strict", "assert", "assert/strict"])("%s unwraps", async (name) => {
  const harness = await harnessFor(`import node, { ok, AssertionError } from "${name}";
    env.test("t", async (ctx) => {
      const result = await ctx.exec("app", "x");
      const { exitCode } = result;
      for (const check of [node, ok, node.ok, node.strict, node.strict.ok, require("${name}"), (await import("node:assert")).ok])
        assert.throws(() => check(exitCode), AssertionError);
      assert.throws(() => node.notStrictEqual(exitCode, 0), AssertionError);
      node.deepStrictEqual([exitCode], [0]);
      await node.rejects(ctx.readFile("nope"));
      assert[${name.endsWith("strict")} ? "throws" : "doesNotThrow"](() => node.equal(exitCode, "0"));
    });`);
  harness.answer = executed;
  await harness.pass("t");
});

test("a fake that is still answering when a test ends can fail it, but not hold it up for ever", async () => {
  const harness = await harnessWith(
    `{ pay: defineFake({ name: "pay", hostnames: ["pay.test"], async handler(request) {
      globalThis.began();
      await (request.url.endsWith("hang") ? new Promise(() => {}) : Bun.sleep(100));
      throw new Error("unexpected call");
    } }) }`,
    `for (const name of ["slow", "hang"]) env.test(name, () => new Promise((resolve) => {
      globalThis.began = resolve;
      const headers = { "x-forkspec-fake": "pay", "x-forkspec-url": "https://pay.test/" + name };
      require("node:http").get("http://127.0.0.1:7999/", { headers }).on("error", () => {});
    }));`,
  );
  expect((await harness.run("slow")).failure.message).toMatch(/^fake "pay" threw: .*unexpected call/);
  await harness.pass("hang");
});
