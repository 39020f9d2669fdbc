/** Three siblings, three futures for one feed: it grows, stays as it is, or disappears. */

import { expect } from "forkspec";
import type { Feed } from "../api";
import { env } from "../index";
import { COMET, METEORS, SATURN, subscribed } from "./subscribing";

env.group("refreshing", () => {
  env.test("picks up a new item", { dependsOn: subscribed }, async (ctx) => {
    const { alice } = ctx.parent;
    ctx.fakes.site.publish("/sky.xml", "An eclipse on Friday");

    // This only queues the work.
    const response = await alice.send("PUT", "/feeds/refresh");
    expect(response.status).toBe(204);

    const titles = await ctx.poll("the item arrives", async () => {
      const entries = await alice.entries();
      return entries.length > 3 ? entries.map((entry) => entry.title) : null;
    });
    expect(titles).toEqual([SATURN, COMET, METEORS, "An eclipse on Friday"]);
  });

  env.test("doesn't download an unchanged feed", { dependsOn: subscribed }, async (ctx) => {
    const { alice, feedId } = ctx.parent;
    const response = await alice.send("PUT", `/feeds/${feedId}/refresh`);
    expect(response.status).toBe(204);

    // The one download was for the subscription.
    expect(ctx.fakes.site.downloads("/sky.xml")).toBe(1);
    expect(await alice.entries()).toHaveLength(3);
  });

  const broken = env.test("notes that a feed is gone", { dependsOn: subscribed }, async (ctx) => {
    const { alice, feedId } = ctx.parent;
    ctx.fakes.site.move("/sky.xml", "/moved.xml");

    const response = await alice.send("PUT", `/feeds/${feedId}/refresh`);
    expect(response.ok).toBe(false);

    const feed = await alice.get<Feed>(`/feeds/${feedId}`);
    expect(feed.parsing_error_count).toBe(1);
    expect(await alice.entries()).toHaveLength(3);
    return ctx.parent;
  });

  env.test("follows the feed to its new address", { dependsOn: broken }, async (ctx) => {
    const { alice, feedId } = ctx.parent;
    ctx.fakes.site.publish("/moved.xml", "We have moved");

    const update = await alice.send("PUT", `/feeds/${feedId}`, {
      feed_url: "https://nightsky.example/moved.xml",
    });
    expect(update.status).toBe(201);
    const refresh = await alice.send("PUT", `/feeds/${feedId}/refresh`);
    expect(refresh.status).toBe(204);

    const feed = await alice.get<Feed>(`/feeds/${feedId}`);
    expect(feed.parsing_error_count).toBe(0);
    const entries = await alice.entries();
    expect(entries.map((entry) => entry.title)).toEqual([SATURN, COMET, METEORS, "We have moved"]);
  });
});
