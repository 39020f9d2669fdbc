/** Three siblings, three futures for one file: the feed grows, stays as it is, or disappears. */

import { expect } from "forkspec";
import type { Feed } from "../api";
import { env } from "../index";
import { COMET, METEORS, SATURN, subscribed } from "./subscribing";

env.group("refreshing", () => {
  env.test("picks up a new item", { dependsOn: subscribed }, async (ctx) => {
    const { alice } = ctx.parent;
    await ctx.svc.feeds.publish("sky.xml", "An eclipse on Friday");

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

    expect(await ctx.logs("feeds")).toContain("response:304");
    expect(await alice.entries()).toHaveLength(3);
  });

  const broken = env.test("notes that a feed is gone", { dependsOn: subscribed }, async (ctx) => {
    const { alice, feedId } = ctx.parent;
    const move = await ctx.exec("feeds", "mv /srv/feeds/sky.xml /srv/feeds/moved.xml");
    expect(move.exitCode).toBe(0);

    const response = await alice.send("PUT", `/feeds/${feedId}/refresh`);
    expect(response.ok).toBe(false);

    const feed = await alice.get<Feed>(`/feeds/${feedId}`);
    expect(feed.parsing_error_count).toBe(1);
    expect(await alice.entries()).toHaveLength(3);
    return ctx.parent;
  });

  env.test("follows the feed to its new address", { dependsOn: broken }, async (ctx) => {
    const { alice, feedId } = ctx.parent;
    await ctx.svc.feeds.publish("moved.xml", "We have moved");

    const update = await alice.send("PUT", `/feeds/${feedId}`, { feed_url: "http://feeds/moved.xml" });
    expect(update.status).toBe(201);
    const refresh = await alice.send("PUT", `/feeds/${feedId}/refresh`);
    expect(refresh.status).toBe(204);

    const feed = await alice.get<Feed>(`/feeds/${feedId}`);
    expect(feed.parsing_error_count).toBe(0);
    const entries = await alice.entries();
    expect(entries.map((entry) => entry.title)).toEqual([SATURN, COMET, METEORS, "We have moved"]);
  });
});
