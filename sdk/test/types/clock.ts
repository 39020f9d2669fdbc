import { type Clock, defineEnvironment } from "forkspec";

const env = defineEnvironment({
  name: "shop",
  services: {},
  clock: { start: "2026-01-15T09:00:00Z" },
  setup: (ctx) => ctx.clock.advance("1d"),
});

env.test("moves", async (ctx) => {
  const { stdout, exitCode } = await ctx.exec("app", "date");
  const clock: Clock = ctx.clock;
  await Promise.all([
    clock.advance(stdout),
    clock.advance(exitCode),
    clock.set(stdout),
    clock.set(clock.now()),
  ]);
  // @ts-expect-error: a number could be seconds or milliseconds
  await clock.set(0);
  // @ts-expect-error: a Date is no duration
  await clock.advance(new Date());
});

// @ts-expect-error: the time goes in `start`
defineEnvironment({ name: "shop", services: {}, clock: "2026-01-15T09:00:00Z" });
