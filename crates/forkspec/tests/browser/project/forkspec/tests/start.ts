import { APP, env } from "../index";

/** Other tests start here, so that Chromium is launched once. The wait allows for a busy machine. */
export const opened = env.test("opens the shop", async (ctx) => {
  await ctx.browser({ timeout: 30_000 }).goto(APP);
});
