/** The workflow, and the administrator's own account. */

import { expect } from "forkspec";
import { env } from "../index";
import { ADMIN, api, browse, confirm, expectNotice, follow, leave, press, signIn } from "../redmine";
import { signedIn } from "./start";

const status = env.test("adds a status", { dependsOn: signedIn }, async (ctx) => {
  const page = await browse(ctx, "/issue_statuses/new");
  await page.locator("#issue_status_name").fill("Blocked");
  await press(page, "Create");
  await expect(page.getByRole("row", { name: "Blocked" })).toContainText("No tracker uses this status");

  const { sql } = ctx.svc.db;
  expect(await sql`select name, is_closed from issue_statuses order by position desc limit 1`).toEqual([
    { name: "Blocked", is_closed: false },
  ]);
  expect(
    await sql`select w.id from workflows w join issue_statuses s on s.id = new_status_id where name = 'Blocked'`,
  ).toEqual([]);
});

const workflow = env.test("opens the developers' workflow", { dependsOn: status }, async (ctx) => {
  const page = await browse(ctx, "/workflows/edit");
  await page.locator("#role_id").selectOption("Developer");
  await page.getByLabel("Only display statuses that are used").uncheck();
  await press(page, "Edit");
  await expect(page.locator(".transitions-always [title='New » Blocked'] [type=checkbox]")).not.toBeChecked();
});

env.test("ticks a whole column of the workflow", { dependsOn: workflow }, async (ctx) => {
  const table = (await browse(ctx)).locator(".transitions-always");
  await table.locator("thead td", { hasText: "Blocked" }).locator("a").click();
  await expect(table.locator("[title$='» Blocked'] input:checked")).toHaveCount(8);
});

const allowed = env.test("lets developers block a new bug", { dependsOn: workflow }, async (ctx) => {
  const page = await browse(ctx);
  await page.locator(".transitions-always [title='New » Blocked'] [type=checkbox]").check();
  await press(page, "Save");
  await expectNotice(page, "Successful update");

  const { sql } = ctx.svc.db;
  const added = await sql<{ role_id: number; tracker_id: number }>`
    select role_id, tracker_id from workflows join issue_statuses s on s.id = new_status_id
    where name = 'Blocked'`;
  expect(added).toHaveLength(1);
  expect(await sql`select name from roles where id = ${added[0]?.role_id}`).toEqual([{ name: "Developer" }]);
  expect(await sql`select name from trackers where id = ${added[0]?.tracker_id}`).toEqual([{ name: "Bug" }]);
});

const deleted = env.test("deletes the status and its transitions", { dependsOn: allowed }, async (ctx) => {
  const page = await browse(ctx, "/issue_statuses");
  const row = page.getByRole("row", { name: "Blocked" });
  await confirm(page, () => leave(page, () => row.getByRole("link", { name: "Delete" }).click()));
  await expect(row).toHaveCount(0);

  const { sql } = ctx.svc.db;
  expect(await sql`select id from issue_statuses where name = 'Blocked'`).toEqual([]);
  expect(await sql`select max(position) from issue_statuses`).toEqual([{ max: 6 }]);
  expect(
    await sql`select id from workflows where new_status_id not in (select id from issue_statuses)`,
  ).toEqual([]);
});

env.test("lists the remaining statuses in the API", { dependsOn: deleted }, async (ctx) => {
  const statuses = await ctx.svc.db.sql`select id, name from issue_statuses order by position`;
  expect(statuses).toHaveLength(6);
  const response = await api(ctx, ADMIN, "GET", "/issue_statuses.json");
  expect(await response.json()).toMatchObject({ issue_statuses: statuses });
});

const named = env.test("changes the administrator's name", { dependsOn: signedIn }, async (ctx) => {
  const page = await browse(ctx, "/my/account");
  await page.getByLabel("First name").fill("Ada");
  await press(page, "Save");
  await expectNotice(page, "Account was successfully updated");
  expect(await ctx.svc.db.sql`select firstname from users where admin`).toEqual([{ firstname: "Ada" }]);
});

const changed = env.test("changes the password", { dependsOn: named }, async (ctx) => {
  const page = await browse(ctx);
  await follow(page, "Change password");
  await page.locator("#password").fill(ADMIN.password);
  await page.locator("#new_password").fill("a-longer-one");
  await page.locator("#new_password_confirmation").fill("a-longer-one");
  await press(page, "Apply");
  await expectNotice(page, "Password was successfully updated");
  expect(await ctx.svc.db.sql`select login from users where passwd_changed_on is not null`).toEqual([
    { login: "admin" },
  ]);
});

env.test("refuses the old password", { dependsOn: changed }, async (ctx) => {
  const { sql } = ctx.svc.db;
  const sessions = await sql`select id from tokens where action = 'session'`;
  const page = await signIn(ctx, ADMIN);
  await expect(page.locator("#flash_error")).toHaveText("Invalid user or password");
  expect(await sql`select id from tokens where action = 'session'`).toEqual(sessions);
});
