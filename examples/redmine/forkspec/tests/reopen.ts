/** The deepest test, with ten ancestors. Edit it under `--watch`, and none of them runs again. */

import { expect } from "forkspec";
import { env } from "../index";
import { browse, editIssue } from "../redmine";
import { closed } from "./work";

env.test("reopens the bug", { dependsOn: closed }, async (ctx) => {
  const note = "It stuck again";
  const page = await browse(ctx);
  await editIssue(page, { notes: note, status_id: "Feedback" });
  await expect(page.locator("#content .badge-status-open")).toBeVisible();

  const { sql } = ctx.svc.db;
  expect(await sql`select name from issue_statuses s join issues on status_id = s.id`).toEqual([
    { name: "Feedback" },
  ]);
  expect(await sql`select notes from journals order by id desc limit 1`).toEqual([{ notes: note }]);
  expect(await sql`select id from journal_details where prop_key = 'status_id'`).toHaveLength(4);
  // Redmine remembers when an issue was last closed.
  expect(await sql`select id from issues where closed_on is not null`).toHaveLength(1);
});
