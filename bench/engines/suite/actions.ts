/** What a test does: one thing that a user of a feed reader would, noted in `state`. */

import { expect } from "forkspec";
import type { Entry } from "./api";
import type { State, TestContext } from "./checks";

export interface Action {
  name: string;
  /** `index` is the test's own, which keeps its writes apart from those of any other test. */
  run(ctx: TestContext, state: State, index: number): Promise<void>;
}

function pick<T>(items: readonly T[], index: number): T {
  const item = items[index % items.length];
  if (item === undefined) throw new Error("the parent left nothing to work on");
  return item;
}

/** Only the ids of new entries are taken from Miniflux: the rest is known beforehand. */
async function noteNewEntries(ctx: TestContext, state: State, titles: readonly string[]): Promise<void> {
  const newest = state.entries.at(-1)?.id ?? 0;
  const page = await ctx.svc.miniflux.admin.get<{ entries: Entry[] }>(
    `/entries?order=id&after_entry_id=${newest}`,
  );
  expect(page.entries.transform("titles", (entries) => entries.map((entry) => entry.title).sort())).toEqual(
    titles.toSorted(),
  );
  for (const { id, title } of page.entries)
    state.entries.push({ id, title, status: "unread", starred: false });
}

const subscribe: Action = {
  name: "subscribes to a feed",
  async run(ctx, state, index) {
    const file = `feed-${index}.xml`;
    const title = `Feed ${index}`;
    const titles = ["First", "Second", "Third"].map((nth) => `${nth} item of feed ${index}`);
    const items = titles.map((item, n) => `<item><title>${item}</title><link>/${index}/${n}</link></item>`);
    const channel = [`<title>${title}</title>`, "<link>http://feeds/</link>", ...items].join("\n");
    const stdin = `<rss version="2.0"><channel>\n${channel}\n</channel></rss>\n`;
    const write = await ctx.exec("feeds", `cat > /srv/feeds/${file}`, { stdin });
    expect(write.exitCode).toBe(0);

    const response = await ctx.svc.miniflux.admin.send("POST", "/feeds", {
      feed_url: `http://feeds/${file}`,
    });
    expect(response.status).toBe(201);
    const { feed_id } = await response.json<{ feed_id: number }>();
    state.feeds.push({ id: feed_id.unwrap(), file, title, category: "All" });
    await noteNewEntries(ctx, state, titles);
  },
};

const refresh: Action = {
  name: "picks up a new item",
  async run(ctx, state, index) {
    const feed = pick(state.feeds, index);
    const title = `News from test ${index}`;
    await ctx.svc.feeds.publish(feed.file, title);
    const response = await ctx.svc.miniflux.admin.send("PUT", `/feeds/${feed.id}/refresh`);
    expect(response.status).toBe(204);
    await noteNewEntries(ctx, state, [title]);
  },
};

const mark: Action = {
  name: "changes an entry's status",
  async run(ctx, state, index) {
    const entry = pick(state.entries, index);
    entry.status = entry.status === "read" ? "unread" : "read";
    const change = { entry_ids: [entry.id], status: entry.status };
    const response = await ctx.svc.miniflux.admin.send("PUT", "/entries", change);
    expect(response.status).toBe(204);
  },
};

const star: Action = {
  name: "toggles a star",
  async run(ctx, state, index) {
    const entry = pick(state.entries, index);
    entry.starred = !entry.starred;
    const response = await ctx.svc.miniflux.admin.send("PUT", `/entries/${entry.id}/bookmark`);
    expect(response.status).toBe(204);
  },
};

const categorize: Action = {
  name: "moves a feed to a new category",
  async run(ctx, state, index) {
    const { admin } = ctx.svc.miniflux;
    const feed = pick(state.feeds, index);
    feed.category = `Category ${index}`;
    const created = await admin.send("POST", "/categories", { title: feed.category });
    expect(created.status).toBe(201);
    const { id } = await created.json<{ id: number }>();
    const moved = await admin.send("PUT", `/feeds/${feed.id}`, { category_id: id });
    expect(moved.status).toBe(201);
  },
};

/** A root subscribes, so that its descendants have a feed and entries to work on. */
export function actionFor(index: number, isRoot: boolean): Action {
  return isRoot ? subscribe : pick([subscribe, mark, refresh, star, categorize], index);
}
