/** A service with a large heap, and leaves that each read and write all of it. */

import { readFileSync } from "node:fs";
import { type Ctx, defineEnvironment, expect } from "forkspec";

const env = defineEnvironment({
  name: "heap",
  services: {
    app: {
      image: { type: "registry", reference: "forkspec/node" },
      command: ["node", "--max-old-space-size=4096", "/server.mjs"],
      files: [{ path: "/server.mjs", content: readFileSync("server.mjs", "utf8") }],
      ports: [3000],
    },
  },
});

async function ask(ctx: Ctx<typeof env>, path: string) {
  return (await ctx.fetch(`http://app:3000${path}`)).json<number>();
}

const filled = env.test("fills the heap", async (ctx) => {
  // The driver writes this file.
  const megabytes = Number(readFileSync("megabytes", "utf8"));
  expect(await ask(ctx, `/fill?${megabytes}`)).toBeGreaterThanOrEqual(megabytes);
  const [count, before, sum] = [await ask(ctx, "/ping"), await ask(ctx, "/read"), await ask(ctx, "/write")];
  expect(sum).toBe(before.unwrap() + count.unwrap());
  return { count: count.unwrap(), sum: sum.unwrap() };
});

// One of them goes on in the live fork, and the others are restored.
const leaves = [1, 2, 3, 4].map((leaf) =>
  env.test(`walks the heap ${leaf}`, { dependsOn: filled }, async (ctx) => {
    const { count, sum } = ctx.parent;
    expect(await ask(ctx, "/ping")).toBe(count);
    expect(await ask(ctx, "/read")).toBe(sum);
    expect(await ask(ctx, "/write")).toBe(sum + count);
  }),
);

export default env.project(leaves);
