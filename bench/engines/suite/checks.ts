/** Compares Miniflux with what a test's ancestors did, so a lost or a leaked write fails the test. */

import { type Ctx, expect } from "forkspec";
import type { Entry, Feed } from "./api";
import type { env } from "./index";

export type TestContext = Ctx<typeof env>;

/** What Miniflux should hold. Both lists are in the order of their ids. */
export interface State {
  feeds: { id: number; file: string; title: string; category: string }[];
  entries: Pick<Entry, "id" | "title" | "status" | "starred">[];
}

const byId = (a: { id: number }, b: { id: number }): number => a.id - b.id;

/** The two lists that a feed reader's screen loads. */
export async function checkApi(ctx: TestContext, state: State): Promise<void> {
  const { admin } = ctx.svc.miniflux;
  const feeds = await admin.get<Feed[]>("/feeds");
  expect(feeds.transform("by id", (list) => list.toSorted(byId))).toMatchObject(
    state.feeds.map(({ id, title, category }) => ({ id, title, category: { title: category } })),
  );
  const page = await admin.get<{ entries: Entry[] }>("/entries?order=id&limit=0");
  expect(page.entries).toMatchObject(state.entries);
}

/** Makes exactly one query. `turn` says which. */
export async function checkDatabase(ctx: TestContext, state: State, turn: number): Promise<void> {
  const { sql } = ctx.svc.db;
  switch (turn % 3) {
    case 0:
      expect(await sql`select id::int, title, status, starred from entries order by id`).toEqual(
        state.entries,
      );
      break;
    case 1:
      expect(
        await sql`
          select f.id::int, f.title, c.title as category
          from feeds f join categories c on c.id = f.category_id order by f.id`,
      ).toEqual(state.feeds.map(({ id, title, category }) => ({ id, title, category })));
      break;
    default:
      expect(await sql`select count(*)::int as unread from entries where status = ${"unread"}`).toEqual([
        { unread: state.entries.filter((entry) => entry.status === "unread").length },
      ]);
  }
}
