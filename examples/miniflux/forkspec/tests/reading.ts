/** A chain: each test takes one more step from the state that its parent left. */

import { expect } from "forkspec";
import { env } from "../index";
import { COMET, METEORS, SATURN, subscribed } from "./subscribing";

env.group("reading", () => {
  const read = env.test("marks entries as read", { dependsOn: subscribed }, async (ctx) => {
    const { alice, saturnId, cometId } = ctx.parent;
    const response = await alice.send("PUT", "/entries", { entry_ids: [saturnId, cometId], status: "read" });
    expect(response.status).toBe(204);

    const unread = await alice.entries("status=unread");
    expect(unread.map((entry) => entry.title)).toEqual([METEORS]);
    return ctx.parent;
  });

  const starred = env.test("stars an entry", { dependsOn: read }, async (ctx) => {
    const { alice, cometId } = ctx.parent;
    const response = await alice.send("PUT", `/entries/${cometId}/bookmark`);
    expect(response.status).toBe(204);

    expect(await alice.entries("starred=true")).toMatchObject([{ title: COMET, status: "read" }]);
    return ctx.parent;
  });

  env.test("flushing the history spares starred entries", { dependsOn: starred }, async (ctx) => {
    const response = await ctx.parent.alice.send("PUT", "/flush-history");
    expect(response.status).toBe(202);

    const removed = await ctx.poll("the history is flushed", async () => {
      const rows = await ctx.svc.db.sql`select title from entries where status = 'removed'`;
      return rows.length > 0 ? rows : null;
    });
    expect(removed).toEqual([{ title: SATURN }]);
  });

  env.test("counts read and unread entries", { dependsOn: read }, async (ctx) => {
    const { alice, feedId } = ctx.parent;
    const counters = await alice.get<object>("/feeds/counters");
    expect(counters).toEqual({ reads: { [feedId]: 2 }, unreads: { [feedId]: 1 } });
  });

  env.test("searches the text of entries", { dependsOn: subscribed }, async (ctx) => {
    // Still unread: "marks entries as read" ran in another fork.
    const found = await ctx.parent.alice.entries("search=telescope");
    expect(found).toMatchObject([{ title: SATURN, status: "unread" }]);
  });

  env.test("strips scripts from entries", { dependsOn: subscribed }, async (ctx) => {
    const { alice, cometId } = ctx.parent;
    expect(await ctx.readFile("feeds/sky.xml")).toContain("<script>track()</script>");

    const { content } = await alice.get<{ content: string }>(`/entries/${cometId}`);
    expect(content).toContain('<a href="https://nightsky.example/east"');
    expect(content).not.toContain("track()");
  });
});
