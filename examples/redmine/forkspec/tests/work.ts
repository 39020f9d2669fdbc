/** The bug is assigned, worked on and closed. */

import { expect } from "forkspec";
import { env } from "../index";
import {
  ADMIN,
  api,
  browse,
  chooseInList,
  confirm,
  DANA,
  editIssue,
  expectNotice,
  fileIssue,
  follow,
  leave,
  press,
  signIn,
} from "../redmine";
import { bug } from "./start";
import { dana, member } from "./team";

const assigned = env.test("assigns the bug to Dana", { dependsOn: member }, async (ctx) => {
  const page = await browse(ctx, ctx.of(bug));
  await editIssue(page, { assigned_to_id: "Dana Reyes" });
  await expect(page.locator(".assigned-to .value")).toHaveText("Dana Reyes");

  const { sql } = ctx.svc.db;
  expect(await sql`select login from users u join issues on assigned_to_id = u.id`).toEqual([
    { login: "dana" },
  ]);
  expect(await sql`select prop_key from journal_details`).toEqual([{ prop_key: "assigned_to_id" }]);
});

env.test("lets Dana report progress through the API", { dependsOn: assigned }, async (ctx) => {
  const issue = { done_ratio: 30, notes: "Found the burr" };
  expect((await api(ctx, DANA, "PUT", `${ctx.of(bug)}.json`, { issue })).status).toBe(204);

  const { sql } = ctx.svc.db;
  expect(await sql`select done_ratio from issues`).toEqual([{ done_ratio: 30 }]);
  expect(await sql`select notes from journals join users u on u.id = user_id where login = 'dana'`).toEqual([
    { notes: "Found the burr" },
  ]);
  expect(await sql`select old_value, value from journal_details where prop_key = 'done_ratio'`).toEqual([
    { old_value: "0", value: "30" },
  ]);
  expect(await sql`select id from issues where closed_on is null`).toHaveLength(1);
});

env.test("counts the bug on Dana's profile", { dependsOn: assigned }, async (ctx) => {
  const page = await browse(ctx);
  await follow(page, "Dana Reyes");
  await expect(page.getByRole("row", { name: "Assigned issues" }).getByRole("cell")).toHaveText([
    "Assigned issues",
    "1",
    "0",
    "1",
  ]);
  expect(await ctx.svc.db.sql`select id from issues where assigned_to_id is not null`).toHaveLength(1);
});

env.test("unassigns the bug from the list", { dependsOn: assigned }, async (ctx) => {
  const page = await browse(ctx, "/projects/apollo/issues");
  await chooseInList(page, "Assignee", "nobody");
  await expect(page.locator("td.assigned_to")).toBeEmpty();

  const { sql } = ctx.svc.db;
  expect(await sql`select assigned_to_id from issues`).toEqual([{ assigned_to_id: null }]);
  expect(await sql`select id from journal_details where prop_key = 'assigned_to_id'`).toHaveLength(2);
});

env.test("frees the bug when Dana's account is deleted", { dependsOn: assigned }, async (ctx) => {
  const page = await browse(ctx, `${ctx.of(dana)}/edit`);
  await confirm(page, () => follow(page, "Delete"));
  await page.locator("#confirm").fill(DANA.login);
  await press(page, "Delete");
  await expectNotice(page, "Successful deletion");

  const { sql } = ctx.svc.db;
  expect(await sql`select id from users where login = 'dana'`).toEqual([]);
  expect(await sql`select id from email_addresses where address like 'dana@%'`).toEqual([]);
  expect(await sql`select id from members`).toEqual([]);
  expect(await sql`select assigned_to_id from issues`).toEqual([{ assigned_to_id: null }]);
  expect(await sql`select id from journals`).toHaveLength(1);
});

env.test("shows the bug on Dana's own page", { dependsOn: assigned }, async (ctx) => {
  const page = await signIn(ctx, DANA);
  await expect(page.locator("#block-issuesassignedtome td.subject")).toHaveText("The hatch sticks");
});

const started = env.test("starts work", { dependsOn: assigned }, async (ctx) => {
  const page = await browse(ctx);
  await editIssue(page, { status_id: "In Progress" });
  await expect(page.locator(".attribute.status .value")).toHaveText("In Progress");

  const { sql } = ctx.svc.db;
  expect(await sql`select name from issue_statuses s join issues on status_id = s.id`).toEqual([
    { name: "In Progress" },
  ]);
  expect(await sql`select closed_on from issues`).toEqual([{ closed_on: null }]);
  expect(await sql`select id from journals`).toHaveLength(2);
});

const logged = env.test("logs time", { dependsOn: started }, async (ctx) => {
  const page = await browse(ctx);
  await follow(page, "Log time");
  await page.locator("#time_entry_hours").fill("1h30");
  await page.locator("#time_entry_activity_id").selectOption("Development");
  await press(page, "Create");
  await expect(page.locator(".spent-time .value")).toHaveText("1:30 h");

  const { sql } = ctx.svc.db;
  expect(await sql`select hours from time_entries`).toEqual([{ hours: 1.5 }]);
  expect(await sql`select name from enumerations e join time_entries on activity_id = e.id`).toEqual([
    { name: "Development" },
  ]);
});

env.test("gives the time through the API", { dependsOn: logged }, async (ctx) => {
  const response = await api(ctx, ADMIN, "GET", `${ctx.of(bug)}.json`);
  expect(await response.json()).toMatchObject({ issue: { spent_hours: 1.5 } });
  expect(await ctx.svc.db.sql`select sum(hours) from time_entries`).toEqual([{ sum: 1.5 }]);
});

const split = env.test("adds a subtask", { dependsOn: started }, async (ctx) => {
  const page = await browse(ctx);
  await leave(page, () => page.locator("#issue_tree").getByRole("link", { name: "Add" }).click());
  await page.getByLabel("Subject").fill("Order a seal");
  await press(page, "Create");
  await expect(page.locator("#issue_tree .subject")).toContainText("Order a seal");

  const { sql } = ctx.svc.db;
  expect(await sql`select subject from issues where parent_id is not null`).toEqual([
    { subject: "Order a seal" },
  ]);
  expect(await sql`select distinct root_id from issues`).toHaveLength(1);
  expect(await sql`select lft, rgt from issues order by id`).toEqual([
    { lft: 1, rgt: 4 },
    { lft: 2, rgt: 3 },
  ]);
  expect(await sql`select id from journal_details where prop_key = 'child_id'`).toHaveLength(1);
});

env.test("takes its progress from the subtask", { dependsOn: split }, async (ctx) => {
  const { sql } = ctx.svc.db;
  expect(await sql`select distinct done_ratio from issues`).toEqual([{ done_ratio: 0 }]);
  const page = await browse(ctx);
  await leave(page, () => page.locator("#issue_tree .subject a").click());
  await editIssue(page, { done_ratio: "60 %" });

  expect(await sql`select done_ratio from issues where parent_id is not null`).toEqual([{ done_ratio: 60 }]);
  expect(await sql`select done_ratio from issues where parent_id is null`).toEqual([{ done_ratio: 60 }]);
  expect(await sql`select id from journal_details where prop_key = 'done_ratio'`).toHaveLength(1);
});

env.test("copies the bug", { dependsOn: started }, async (ctx) => {
  const page = await browse(ctx);
  await follow(page, "Copy");
  await page.getByLabel("Subject").fill("The other hatch sticks");
  await press(page, "Create");
  await expect(page.locator("#relations")).toContainText("Copied from");

  const { sql } = ctx.svc.db;
  expect(await sql`select subject from issues order by id`).toEqual([
    { subject: "The hatch sticks" },
    { subject: "The other hatch sticks" },
  ]);
  expect(await sql`select distinct description, assigned_to_id from issues`).toHaveLength(1);
  expect(await sql`select relation_type from issue_relations`).toEqual([{ relation_type: "copied_to" }]);
});

const scheduled = env.test("schedules the work", { dependsOn: started }, async (ctx) => {
  const page = await browse(ctx);
  await editIssue(page, { start_date: "2099-07-16", due_date: "2099-07-20", estimated_hours: "8" });
  await expect(page.locator(".due-date .value")).toContainText("07/20/2099");
  expect(await ctx.svc.db.sql`select due_date - start_date as days, estimated_hours from issues`).toEqual([
    { days: 4, estimated_hours: 8 },
  ]);
});

env.test("puts both dates in the calendar", { dependsOn: scheduled }, async (ctx) => {
  const page = await browse(ctx, "/projects/apollo/issues/calendar?year=2099&month=7");
  await expect(page.locator(".calbody:has(.issue) .day-num")).toContainText(["16", "20"]);

  const { sql } = ctx.svc.db;
  expect(await sql`select start_date::text from issues`).toEqual([{ start_date: "2099-07-16" }]);
  expect(await sql`select due_date::text from issues`).toEqual([{ due_date: "2099-07-20" }]);
  expect(await sql`select name from enabled_modules where name = 'calendar'`).toHaveLength(1);
});

const resolved = env.test("resolves the bug", { dependsOn: started }, async (ctx) => {
  const page = await browse(ctx);
  await editIssue(page, { done_ratio: "100 %", status_id: "Resolved" });
  await expect(page.locator(".attribute.status .value")).toHaveText("Resolved");

  const { sql } = ctx.svc.db;
  expect(await sql`select done_ratio, closed_on from issues`).toEqual([{ done_ratio: 100, closed_on: null }]);
  expect(await sql`select name from issue_statuses s join issues on status_id = s.id`).toEqual([
    { name: "Resolved" },
  ]);
});

export const closed = env.test("closes the bug", { dependsOn: resolved }, async (ctx) => {
  const page = await browse(ctx);
  await editIssue(page, { notes: "Tested at -40", status_id: "Closed" });
  await expect(page.locator("#content .badge-status-closed")).toBeVisible();

  const { sql } = ctx.svc.db;
  expect(await sql`select is_closed from issue_statuses s join issues on status_id = s.id`).toEqual([
    { is_closed: true },
  ]);
  expect(await sql`select id from issues where closed_on is null`).toEqual([]);
  expect(await sql`select notes from journals where notes <> ''`).toEqual([{ notes: "Tested at -40" }]);
  expect(await sql`select id from journal_details where prop_key = 'status_id'`).toHaveLength(3);
});

const duplicated = env.test("marks a second report as a duplicate", { dependsOn: started }, async (ctx) => {
  const { sql } = ctx.svc.db;
  const originals = await sql<{ id: number }>`select id from issues`;
  const page = await fileIssue(ctx, "Can't open the hatch");
  const relations = page.locator("#relations");
  await relations.getByRole("link", { name: "Add" }).click();
  await relations.getByRole("combobox").selectOption("Is duplicate of");
  await relations.locator("#relation_issue_to_id").fill(`${originals[0]?.id}`);
  await relations.getByRole("button", { name: "Add" }).click();
  await expect(relations.locator("td.subject")).toContainText("The hatch sticks");

  expect(await sql`select relation_type from issue_relations`).toEqual([{ relation_type: "duplicates" }]);
  expect(await sql`select issue_to_id as id from issue_relations`).toEqual(originals);
  expect(await sql`select id from journal_details where property = 'relation'`).toHaveLength(2);
  expect(await sql`select id from issues where closed_on is null`).toHaveLength(2);
});

env.test("closes the duplicate with the original", { dependsOn: duplicated }, async (ctx) => {
  const CLOSED = 5;
  const response = await api(ctx, ADMIN, "PUT", `${ctx.of(bug)}.json`, { issue: { status_id: CLOSED } });
  expect(response.status).toBe(204);
  expect(await ctx.svc.db.sql`select id from issues where closed_on is not null`).toHaveLength(2);
});
