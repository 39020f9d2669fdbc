import { expect, test } from "bun:test";
import { cleanUpAfterEach, harnessFor, IMAGE, show } from "./runner";

cleanUpAfterEach();

const INDEX = `import { defineEnvironment } from "forkspec"; import { redis } from "forkspec/components";
import { EventEmitter } from "node:events"; import { Database } from "bun:sqlite";
class Counter {
  #count = 0;
  add(by) { return (this.#count += by); }
  fresh() { return new Counter(); }
  equals(other) { return this.#count === other.#count; }
  get count() { return this.#count; }
}
const lazy = (steps) => ({ steps, where: (step) => lazy([...steps, step]), then: (done) => done(steps) });
const image = ${IMAGE};
export const env = defineEnvironment({ name: "shop", services: {
  app: { image, helpers: (ctx) => ({
    host: ctx.service,
    state: { seen: [] },
    user: async (name) => ({ name, roles: ["admin"], deletedAt: null }),
    say: (text) => ctx.exec(ctx.service, text),
    both: async () => ({ said: await ctx.exec(ctx.service, "hi"), times: 1 }),
    refuse: async () => { throw new RangeError("no"); },
    admin: { users: { count: () => 2 } },
    counter: new Counter(),
    client: (key) => ({ key, send: Object.assign(() => key, { twice: () => key + key }) }),
    events: () => Object.assign(new EventEmitter(), { login: "hunter2" }),
    query: () => lazy(["select"]),
    churn: () => new Promise(() => {}),
    tag: (strings, ...values) => strings.raw.join("?") + values.length,
    greet() { return "hello " + this.host; },
    Counter,
  }) },
  frozen: { image, helpers: () => Object.freeze({ one: () => 1 }) },
  sqlite: { image, helpers: () => new Database(":memory:") },
  localhost: { image, helpers: (ctx) => ({ ...redis({ port: 1 }).helpers(ctx), own: () => 1 }) },
  search: { main: "api", services: () => ({ api: { image } }), helpers: () => new Counter() },
} });
export default env.project();`;

async function start(source) {
  const harness = await harnessFor(source, { "forkspec/index.ts": INDEX });
  harness.answer = () => ({ type: "exec", stdout: "hi\n", stderr: "", exitCode: 0 });
  return harness;
}

const rows = (events) =>
  events.map((event) =>
    event.kind === "assertion"
      ? `expect ${event.sourceSeq} ${event.path.join(".")}`.trim()
      : `${event.seq}${event.parentSeq ? ` in ${event.parentSeq}` : ""} ${event.service} ${event.name ?? event.kind}`,
  );

test("each call is a row, with its ops under it, and assertions link to it", async () => {
  const harness = await start(`env.test("t", async ({ svc: { app, search } }) => {
    const user = await app.user("Ada");
    expect(user.roles[0]).toBe("admin");
    expect((await app.user(user.name)).deletedAt).toBeNull();
    expect((await app.say("hi")).stdout).toBe("hi\\n");
    const { said, times } = await app.both();
    expect(said.exitCode).toBe(0);
    expect(times).toBe(1);
    expect(app.admin.users.count()).toBe(2);
    search.add(app.counter.add(3));
    expect(search.count).toBe(3);
    expect(await app.query()).toEqual(["select"]);
  });`);
  const events = await harness.pass("t");
  expect(rows(events)).toEqual([
    ...["1 app user", "expect 1 roles.0", "3 app user", "expect 3 deletedAt"],
    ...["5 app say", "6 in 5 app exec", "expect 6 stdout"],
    ...["8 app both", "9 in 8 app exec", "expect 9 exitCode", "expect 8 times"],
    ...["12 app admin.users.count", "expect 12", "14 app counter.add", "15 search add"],
    ...["16 search count", "expect 16", "18 app query", "expect 18"],
  ]);
  expect(events[2]).toMatchObject({ args: ["Ada"], location: { file: "forkspec/tests/a.ts", line: 4 } });
  expect(events[2].value.text).toBe("{ name: 'Ada', roles: [ 'admin' ], deletedAt: null }");
});

test("helpers are still the suite's own objects", async () => {
  const harness =
    await start(`import { EventEmitter, once } from "node:events"; import { isDeepStrictEqual } from "node:util";
  env.test("t", async ({ svc: { app, frozen, sqlite } }) => {
    const same = (actual, expected) => assert.deepEqual(actual, expected);
    const user = await app.user("Ada");
    user.name += "!";
    user.roles.push("owner");
    delete user.deletedAt;
    same(user, { name: "Ada!", roles: ["admin", "owner"] });
    app.host = "other";
    app.state.seen.push(1);
    same([app.greet(), app.state.seen, Object.keys(frozen), "one" in frozen], ["hello other", [1], ["one"], true]);
    same([frozen.one() + 1, frozen.one() === 1, frozen.one === frozen.one], [2, true, true]);
    const { one } = frozen;
    same([one(), one.call(null), one.bind(null)(), [0].map(one), { ...frozen }.one()], [1, 1, 1, [1], 1]);
    same([app.client("k").send(), app.client("k").send.twice(), app.tag\`a\${1}b\`], ["k", "kk", "a?b1"]);
    same([new app.Counter().add(2), app.counter instanceof app.Counter], [2, true]);
    same(app.counter.equals(app.counter.fresh()), true);
    same(await app.query().where("id"), ["select", "id"]);
    same(sqlite.query("select ? as a").all(frozen.one()), [{ a: 1 }]);
    const events = app.events();
    assert(isDeepStrictEqual(Object.getPrototypeOf(events), EventEmitter.prototype));
    setTimeout(() => events.emit("done", 1));
    same(await once(events, "done"), [1]);
    await expect(app.refuse()).rejects.toThrow(RangeError);
    app.churn();
  });
  env.test("forgets", ({ svc }) => void svc.app.say("hi"));`);
  const events = await harness.pass("t");
  expect(events.find(({ name }) => name === "refuse").error).toBe("no");
  expect(JSON.stringify(events)).not.toContain("hunter2");
  expect(show((await harness.run("forgets")).failure)).toContain("was not awaited");
});

test("a component's helpers are recorded once, also among the suite's own", async () => {
  const harness = await start(`env.test("t", async ({ svc }) => {
    svc.localhost.own();
    await svc.localhost.get("k").catch(() => {});
  });`);
  expect(rows(await harness.pass("t"))).toEqual(["1 localhost own", "2 localhost GET"]);
});
