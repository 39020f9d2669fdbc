/** Hours and weeks pass in an instant, for Miniflux, Postgres and the browser alike. No setting is shortened. */

import { expect } from "forkspec";
import { env } from "../index";
import { SITE, signedIn } from "./browser";
import { subscribed } from "./subscribing";

env.group("clock", () => {
  env.test("the scheduler refreshes a feed by itself", { dependsOn: subscribed }, async (ctx) => {
    const { alice } = ctx.parent;
    ctx.fakes.site.publish("/sky.xml", "An eclipse on Friday");

    // It looks for feeds that are due once an hour.
    await ctx.clock.advance("30m");
    expect(await alice.entries()).toHaveLength(3);

    await ctx.clock.advance("1h");
    const found = await ctx.poll("the item arrives", () => alice.entries("search=eclipse"));
    expect(found).toMatchObject([{ title: "An eclipse on Friday" }]);
  });

  env.test("a session lasts for 30 days", { dependsOn: signedIn }, async (ctx) => {
    const page = await ctx.browser();
    await ctx.clock.advance("29d");
    await page.reload();
    await expect(page).toHaveURL(`${SITE}/unread`);

    await ctx.clock.advance("2d");
    await page.reload();
    await expect(page.getByRole("button", { name: "Login" })).toBeVisible();

    // The browser has dropped its cookie, and Miniflux's daily job the session behind it.
    await ctx.poll("the session is deleted", async () => {
      const sessions = await ctx.svc.db.sql`select id from user_sessions`;
      return sessions.length === 0;
    });
  });
});
