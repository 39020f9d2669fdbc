/** The stand-in runner moves no clock, so these see only what the harness does itself. */

import { expect, test } from "bun:test";
import { realMoments, whileMoving } from "../src/core/clock/moves";
import { cleanUpAfterEach, discover, Harness, harnessFor, INDEX, project, show } from "./runner";

cleanUpAfterEach();

async function clocked(source, files) {
  const harness = await harnessFor(source, files);
  harness.answer = ({ type }) =>
    type === "exec" ? { type, stdout: "2h", stderr: "2030-01-01T00:00Z", exitCode: 7 } : { type: "done" };
  return harness;
}

const withClock = (clock) =>
  project({
    "forkspec/index.ts": INDEX.replace(`name: "shop",`, `name: "shop",\nclock: ${clock},\n`),
  });

test("each move is an op from one time to another, and takes wrapped values", async () => {
  const harness = await clocked(`env.test("moves", async (ctx) => {
    const { stdout, stderr, exitCode } = await ctx.exec("app", "true");
    await ctx.clock.advance(stdout);
    await ctx.clock.advance(exitCode);
    const { set, now } = ctx.clock;
    await set(stderr);
    await set(new Date("1999-12-31T23:00:00-01:00"));
    expectRaw("now", Math.abs(now().getTime() - Date.now())).toBeLessThan(1000);
  });`);
  const moves = (await harness.pass("moves")).filter(({ kind }) => kind === "clock");
  expect(harness.requests.slice(1)).toEqual([
    { type: "advanceClock", ms: 7_200_000 },
    { type: "advanceClock", ms: 7 },
    { type: "setClock", ms: Date.UTC(2030, 0) },
    { type: "setClock", ms: Date.UTC(2000, 0) },
  ]);
  expect(moves).toMatchObject([
    { action: "advance", argument: "2h", sleptMs: 7_200_000, location: { line: 3 } },
    { action: "advance", argument: "7 ms" },
    { action: "set", sleptMs: 0, to: "2030-01-01T00:00:00.000Z" },
    { action: "set", argument: "2000-01-01T00:00:00.000Z" },
  ]);
  expect(Date.parse(moves[0].to) - Date.parse(moves[0].from)).toBe(7_200_000);
});

test("a mistake fails at its line, and moves nothing", async () => {
  const harness = await clocked(`env.test("month", (ctx) => ctx.clock.advance("1 month"));
    env.test("far", (ctx) => ctx.clock.advance("10000w"));
    env.test("huge", (ctx) => ctx.clock.advance(1e300));
    env.test("zone", (ctx) => ctx.clock.set("2026-01-15T09:00"));
    env.test("forgotten", (ctx) => { ctx.clock.advance("1h"); });`);
  const failure = async (name) => show((await harness.run(name)).failure);
  expect(await failure("month")).toMatch(
    /^the duration of clock.advance has months.*\nhelp: .*\nat .*a.ts:1:/,
  );
  expect(await failure("far")).toMatch(/out of the clock's range\nhelp: .*2199.*\nat .*a.ts:2:/);
  expect(await failure("huge")).toMatch(/out of the clock's range\n.*\nat .*a.ts:3:/);
  expect(await failure("zone")).toMatch(/^the time of clock.set has no zone.*\n.*\nat .*a.ts:4:/);
  expect(harness.requests).toEqual([]);
  expect(await failure("forgotten")).toMatch(/^clock.advance\(1h\) was not awaited\n.*\nat .*a.ts:5:/);
});

test("moves take turns, and one that is refused fires nothing", async () => {
  const harness = await clocked(`env.test("turns", async (ctx) => {
    let fired = false;
    setTimeout(() => { fired = true; }, 60_000);
    const ends = await Promise.allSettled([ctx.clock.advance("1h"), ctx.clock.set(new Date()), ctx.clock.advance(1)]);
    expectRaw("ends", [fired, ...ends.map((end) => end.reason?.message)]).toEqual([false, "no", undefined, undefined]);
  });`);
  const log = [];
  harness.answer = async ({ type, ms }) => {
    log.push(type);
    await Bun.sleep(20);
    log.push("answered");
    return ms === 3_600_000 ? { type: "error", message: "no" } : { type: "done" };
  };
  await harness.pass("turns");
  expect(log).toEqual(["advanceClock", "answered", "setClock", "answered", "advanceClock", "answered"]);
});

const SETTERS = {
  setTimeout: "setTimeout(done, ms)",
  setInterval: "setInterval(done, ms)",
  "node:timers": "timers.setTimeout(done, ms)",
  "timers/promises": "promises.setTimeout(ms).then(done)",
  "an iterator": "promises.setInterval(ms)[Symbol.asyncIterator]().next().then(done)",
  scheduler: "promises.scheduler.wait(ms).then(done)",
  promisify: "promisify(setTimeout)(ms).then(done)",
  "Bun.sleep": "Bun.sleep(ms).then(done)",
  "sleep from bun": "sleep(ms).then(done)",
  "AbortSignal.timeout":
    "const signal = AbortSignal.timeout(ms); signal.onabort = () => signal.reason.name === 'TimeoutError' && done()",
  "a package": "later(done, ms)",
};

test("an advance fires the suite's timers that fell due once and in order, and brings the rest closer", async () => {
  const tests = Object.entries(SETTERS).map(
    ([name, setter]) => `env.test("${name}", (ctx) => check(ctx, (done, ms) => { ${setter}; }));`,
  );
  const harness = await clocked(
    `import * as timers from "node:timers"; import * as promises from "node:timers/promises";
    import { promisify } from "node:util"; import { sleep } from "bun"; import { later } from "later";
    async function check(ctx, set) {
      const [fired, hour] = [[], 3_600_000];
      for (const hours of [2, 1, 20]) set(() => fired.push(hours), hours * hour);
      const soon = new Promise((done) => set(done, 10 * hour + 200));
      Bun.gc(true);
      await ctx.clock.set(new Date("2100-01-01"));
      expectRaw("after set", fired).toEqual([]);
      await ctx.clock.advance("10h");
      expectRaw("after advance", fired).toEqual([1, 2]);
      await soon;
      expectRaw("later", fired).toEqual([1, 2]);
    }
    ${tests.join("\n")}`,
    { "node_modules/later/index.js": "exports.later = (done, ms) => setTimeout(done, ms);" },
  );
  for (const name of Object.keys(SETTERS)) expect((await harness.run(name)).failure, name).toBeNull();
});

test("timers of modules and parents go on from where an advance has left them", async () => {
  const harness = await clocked(`let [ticks, woke, again] = [0, false, 0];
    setInterval(() => ticks++, 3_600_000);
    const parent = env.test("parent", async (ctx) => {
      Bun.sleep(40 * 86_400_000).then(() => { woke = true; });
      clearTimeout(setTimeout(() => { ticks = 100; }, 60_000));
      await ctx.clock.advance("40m");
      expectRaw("ticks", ticks).toBe(0);
    });
    env.test("child", { dependsOn: parent }, async (ctx) => {
      const seen = [];
      const timer = setTimeout(() => again++, 60_000);
      for (const step of ["30m", "50m", "11m", "39d", "1d"]) {
        await ctx.clock.advance(step);
        seen.push([ticks, woke]);
        for (let n = 0; n < 100; n++) clearTimeout(setTimeout(() => {}));
        timer.refresh();
      }
      expectRaw("seen", seen).toEqual([[1, false], [1, false], [2, false], [3, false], [4, true]]);
      expectRaw("refreshed", again).toBe(5);
    });`);
  await harness.pass("parent");
  await harness.pass("child");
});

test("the time limits of the SDK and of Playwright stay real", async () => {
  const harness = await clocked(
    `import { later } from "./node_modules/playwright-core/index.js";
    env.test("limits", async (ctx) => {
      let fired = false;
      later(() => { fired = true; }, 60_000);
      await ctx.poll("a slow probe", async () => { await ctx.clock.advance("1d"); await Bun.sleep(20); return true; });
      expectRaw("fired", fired).toBe(false);
    });`,
    {
      "forkspec/tests/node_modules/playwright-core/index.js":
        "exports.later = (done, ms) => setTimeout(done, ms);",
    },
  );
  await harness.pass("limits");
});

test("a setup and a snippet have the clock too", async () => {
  const wait = "const slept = Bun.sleep(3_600_000); await ctx.clock.advance('1h'); await slept;";
  const index = INDEX.replace(`name: "shop",`, `name: "shop", async setup(ctx) { ${wait} },`);
  const harness = await clocked("", { "forkspec/index.ts": index });
  harness.receive = (
    (receive) => (message) =>
      message.type !== "value" && receive(message)
  )(harness.receive.bind(harness));
  expect([await harness.setup(), await harness.job({ type: "eval", code: wait })]).toEqual([null, null]);
  expect(harness.requests).toHaveLength(2);
});

test("an environment's start is a fixed time", async () => {
  const start = async (clock) => {
    const { suite, problem } = await discover(withClock(clock));
    return problem ? show(problem) : suite.environment.clockStart;
  };
  expect(await start(`{ start: "2026-01-15T10:00+01:00" }`)).toBe(Date.UTC(2026, 0, 15, 9));
  expect(await start("{ start: new Date(1e12) }")).toBe(1e12);
  expect(await start("{}")).toBeNull();
  expect(await start(`{ start: "2026-01-15" }`)).toMatch(
    /"clock.start" has no time of day.*\nat .*index.ts:3:/,
  );
  expect(await start(`"2026-01-15T09:00Z"`)).toContain("help: write clock: { start: ... }");
  expect(await start("{ strat: 1 }")).toContain(`did you mean "start"?`);
  const harness = await Harness.start(withClock("{ start: new Date() }"));
  expect(show(await harness.setup())).toMatch(
    /"clock.start" is different each time .* new Date\(\).*\nhelp: write a fixed time.*\nat .*index.ts:3:/,
  );
});

test("a time from before a move counts as the moment of its arrival", async () => {
  const age = (ms) => {
    const momentOf = realMoments();
    return Math.round((momentOf(Number.POSITIVE_INFINITY) - momentOf(Date.now() - ms)) / 60_000);
  };
  expect([age(3_600_000), age(-3_600_000)]).toEqual([60, 0]);
  await whileMoving(Promise.resolve());
  expect([age(3_600_000), age(-3_600_000)]).toEqual([0, 0]);
});
