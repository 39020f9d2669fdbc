/** Things to do with one bug. Several destroy what their siblings need, and none cleans up. */

import { expect } from "forkspec";
import { env } from "../index";
import {
  act,
  browse,
  chooseInList,
  confirm,
  editIssue,
  expectNotice,
  follow,
  leave,
  press,
  search,
} from "../redmine";
import { bug } from "./start";

env.test("finds the bug by its description", { dependsOn: bug }, async (ctx) => {
  const page = await browse(ctx);
  await search(page, "zero");
  await expect(page.locator("#search-results dt")).toHaveText([/The hatch sticks/]);
});

env.test("deletes the bug", { dependsOn: bug }, async (ctx) => {
  const page = await browse(ctx);
  await confirm(page, () => act(page, "Delete issue"));
  await expect(page.locator(".nodata")).toHaveText("No data to display");

  const { sql } = ctx.svc.db;
  expect(await sql`select id from issues`).toEqual([]);
  expect(await sql`select id from watchers`).toEqual([]);
  expect(await sql`select id from journals`).toEqual([]);
  expect(await sql`select name from projects`).toEqual([{ name: "Apollo" }]);
});

const noted = env.test("adds a note", { dependsOn: bug }, async (ctx) => {
  const page = await browse(ctx);
  await editIssue(page, { notes: "Seen at dawn" });
  await expect(page.locator(".journal .wiki")).toHaveText("Seen at dawn");
  expect(await ctx.svc.db.sql`select notes from journals`).toEqual([{ notes: "Seen at dawn" }]);
});

env.test("corrects the note", { dependsOn: noted }, async (ctx) => {
  const note = (await browse(ctx)).locator(".journal");
  await note.getByTitle("Edit").click();
  await note.getByRole("textbox").fill("Seen at dusk");
  await note.getByRole("button", { name: "Save" }).click();
  await expect(note.locator(".wiki:visible")).toHaveText("Seen at dusk");
  expect(await ctx.svc.db.sql`select notes from journals`).toEqual([{ notes: "Seen at dusk" }]);
});

const attached = env.test("attaches a log", { dependsOn: bug }, async (ctx) => {
  const page = await browse(ctx);
  await page.getByRole("link", { name: "Edit" }).first().click();
  const file = { name: "hatch.txt", mimeType: "text/plain", buffer: Buffer.from("torque: 41 Nm\n") };
  await page.locator("#update input[type=file]").setInputFiles(file);
  await expect(page.locator("#update input.token")).toHaveValue(/\w/);
  await press(page, "Submit");
  await expect(page.locator(".issue .attachments")).toContainText("hatch.txt");

  const { sql } = ctx.svc.db;
  expect(await sql`select filename, filesize::int from attachments`).toEqual([
    { filename: "hatch.txt", filesize: 14 },
  ]);
  expect(await sql`select i.id from issues i join attachments a on a.container_id = i.id`).toHaveLength(1);
  expect(await sql`select property, value from journal_details`).toEqual([
    { property: "attachment", value: "hatch.txt" },
  ]);
});

env.test("shows the log from the disk", { dependsOn: attached }, async (ctx) => {
  const page = await browse(ctx);
  await follow(page, "hatch.txt");
  await expect(page.locator(".filecontent")).toContainText("torque: 41 Nm");
  expect(await ctx.svc.db.sql`select downloads from attachments`).toEqual([{ downloads: 0 }]);
});

const urgent = env.test("raises the priority from the list", { dependsOn: bug }, async (ctx) => {
  const page = await browse(ctx, "/projects/apollo/issues");
  await chooseInList(page, "Priority", "Urgent");
  await expect(page.locator("td.priority")).toHaveText("Urgent");
  expect(
    await ctx.svc.db.sql`select e.name from issues i join enumerations e on e.id = i.priority_id`,
  ).toEqual([{ name: "Urgent" }]);
});

env.test("keeps the change in the history", { dependsOn: urgent }, async (ctx) => {
  const page = await browse(ctx);
  await follow(page, "The hatch sticks");
  await expect(page.locator(".journal .details")).toHaveText("Priority changed from Normal to Urgent");

  const { sql } = ctx.svc.db;
  expect(await sql`select prop_key from journal_details`).toEqual([{ prop_key: "priority_id" }]);
  expect(await sql`select u.login from journals j join users u on u.id = j.user_id`).toEqual([
    { login: "admin" },
  ]);
});

const saved = env.test("saves a query", { dependsOn: bug }, async (ctx) => {
  const page = await browse(ctx, "/projects/apollo/queries/new");
  await page.locator("#query_name").fill("By priority");
  await page.getByLabel("Group results by").selectOption("Priority");
  await press(page, "Save");
  await expect(page.locator("tr.group .name")).toHaveText("Normal");
  expect(await ctx.svc.db.sql`select group_by from queries where name = 'By priority'`).toEqual([
    { group_by: "priority" },
  ]);
});

const renamed = env.test("renames the query", { dependsOn: saved }, async (ctx) => {
  const page = await browse(ctx);
  await leave(page, () => page.locator("#query_form").getByRole("link", { name: "Edit" }).click());
  await page.locator("#query_name").fill("Triage");
  await press(page, "Save");
  await expectNotice(page, "Successful update");
  expect(await ctx.svc.db.sql`select name from queries where group_by = 'priority'`).toEqual([
    { name: "Triage" },
  ]);
});

env.test("offers the query in the sidebar", { dependsOn: renamed }, async (ctx) => {
  const page = await browse(ctx, "/projects/apollo/issues?set_filter=1");
  await expect(page.locator("#sidebar .queries").first()).toHaveText("Triage");
  await expect(page.locator("tr.group")).toHaveCount(0);
});

env.test("folds a group of the query", { dependsOn: saved }, async (ctx) => {
  const page = await browse(ctx);
  await expect(page.locator("tr.issue")).toBeVisible();
  await page.locator("tr.group .expander").click();
  await expect(page.locator("tr.issue")).toBeHidden();
});
