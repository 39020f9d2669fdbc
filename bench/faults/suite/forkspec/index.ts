/** A tiny suite whose verdicts are known. `verdicts.ts` lists them. */

import { type Ctx, defineEnvironment, expect, replayFake } from "forkspec";

const env = defineEnvironment({
  name: "faults",
  services: {
    app: {
      image: { type: "dockerfile", path: "Dockerfile" },
      env: { HOARD_MB: "600", EAT_AT_BOOT: process.env.EAT_AT_BOOT ?? "" },
      readyCheck: { type: "http", port: 80, path: "/" },
    },
  },
  // A fake brings the gateway, which would be one more process for each of thousands of forks.
  fakes: process.env.LEAVES
    ? undefined
    : { rates: replayFake({ name: "Rates", hostnames: ["rates.example"] }) },
});

async function countsTo(ctx: Ctx<typeof env>, count: number): Promise<void> {
  expect(await (await ctx.fetch("http://app/count")).text()).toBe(`${count} ${count}`);
}

async function writes(ctx: Ctx<typeof env>, megabytes: number): Promise<void> {
  const dd = await ctx.exec("app", `dd if=/dev/zero of=/data bs=1M count=${megabytes} conv=fsync`);
  expect(dd.exitCode, `${dd.stderr}`).toBe(0);
}

const root = env.test("good root", (ctx) => countsTo(ctx, 1));
const below = { dependsOn: root };
const tests = [
  env.test(
    "good grandchild",
    { dependsOn: env.test("good child", below, (ctx) => countsTo(ctx, 2)) },
    (ctx) => countsTo(ctx, 3),
  ),
  env.test("good writer", below, (ctx) => writes(ctx, 4)),
  env.test("good image", below, async (ctx) => {
    expect((await ctx.exec("app", "cat /version")).stdout).toBe(await ctx.readFile("version"));
  }),
  env.test("good cassette", below, async (ctx) => {
    expect((await (await ctx.fetch("http://rates.example/rate")).json<{ rate: number }>()).rate).toBe(7);
  }),
  env.test("blocked", { dependsOn: env.test("bad", below, (ctx) => countsTo(ctx, 9)) }, () => {}),
  env.test("answer", below, async (ctx) => expect(await ctx.readFile("answer")).toBe("right")),
];

if (process.env.RUNAWAYS) {
  tests.push(
    env.test("runaway memory", below, async (ctx) => void (await ctx.fetch("http://app/eat"))),
    env.test("runaway processes", below, async (ctx) => {
      await ctx.exec("app", "for n in $(seq 300); do sleep 20 & done; wait");
    }),
  );
}
if (process.env.FLOOD_MB) {
  tests.push(env.test("good flood", below, (ctx) => writes(ctx, Number(process.env.FLOOD_MB))));
}
for (let leaf = 1; leaf <= Number(process.env.LEAVES ?? 0); leaf++) {
  tests.push(env.test(`good leaf ${leaf}`, below, (ctx) => countsTo(ctx, 2)));
}

export default env.project(tests);
