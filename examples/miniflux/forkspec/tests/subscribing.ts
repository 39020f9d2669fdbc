/** One subscription, made once and inherited by all the tests below it. */

import { expect } from "forkspec";
import type { Feed } from "../api";
import { env } from "../index";
import { account } from "./accounts";

/** The items of feeds/sky.xml, oldest first. */
export const SATURN = "Saturn at opposition";
export const COMET = "A comet before dawn";
export const METEORS = "Meteors this weekend";

export const subscribed = env.test("subscribes to a site's feed", { dependsOn: account }, async (ctx) => {
  const { alice } = ctx.parent;

  const url = await ctx.step("find the feed", async () => {
    const response = await alice.send("POST", "/discover", { url: "https://nightsky.example/" });
    const found = await response.json<{ url: string }[]>();
    expect(found).toMatchObject([{ url: "https://nightsky.example/sky.xml" }]);
    return found[0]?.url;
  });

  const feedId = await ctx.step("subscribe", async () => {
    const response = await alice.send("POST", "/feeds", { feed_url: url });
    expect(response.status).toBe(201);
    return (await response.json<{ feed_id: number }>()).feed_id.unwrap();
  });

  const unread = await alice.entries("status=unread");
  expect(unread.map((entry) => entry.title)).toEqual([SATURN, COMET, METEORS]);

  const [saturnId, cometId] = unread.map((entry) => entry.id).unwrap();
  return { ...ctx.parent, feedId, saturnId, cometId };
});

env.group("subscriptions", () => {
  // The first two destroy what all their siblings need. Each has its own fork, so none cleans up.
  env.test("unsubscribing deletes the entries", { dependsOn: subscribed }, async (ctx) => {
    const { alice, feedId } = ctx.parent;
    const entries = () => ctx.svc.db.sql`select id from entries where feed_id = ${feedId}`;
    expect(await entries()).toHaveLength(3);

    const response = await alice.send("DELETE", `/feeds/${feedId}`);
    expect(response.status).toBe(204);
    expect(await entries()).toHaveLength(0);
  });

  env.test("deleting the account deletes its feeds", { dependsOn: subscribed }, async (ctx) => {
    const { alice, userId } = ctx.parent;
    expect(await ctx.svc.db.sql`select id from feeds`).toHaveLength(1);

    const response = await ctx.svc.miniflux.admin.send("DELETE", `/users/${userId}`);
    expect(response.status).toBe(204);

    // Miniflux answers first, and deletes in the background.
    await ctx.poll("Alice is locked out", async () => {
      const me = await alice.send("GET", "/me");
      return me.status.unwrap() === 401;
    });
    expect(await ctx.svc.db.sql`select id from feeds`).toHaveLength(0);
  });

  env.test("refuses the same feed twice", { dependsOn: subscribed }, async (ctx) => {
    const response = await ctx.parent.alice.send("POST", "/feeds", {
      feed_url: "https://nightsky.example/sky.xml",
    });
    expect(response.status).toBe(400);
    expect(await response.text()).toContain("already exists");
  });

  env.test("hides a feed from other users", { dependsOn: subscribed }, async (ctx) => {
    const { alice, feedId } = ctx.parent;
    const feed = await alice.get<Feed>(`/feeds/${feedId}`);
    expect(feed.title).toBe("Night Sky");

    const response = await ctx.svc.miniflux.admin.send("GET", `/feeds/${feedId}`);
    expect(response.status).toBe(404);
  });
});
