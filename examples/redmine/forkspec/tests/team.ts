/** Dana joins the project. */

import { expect } from "forkspec";
import { env } from "../index";
import { ADMIN, api, browse, confirm, DANA, expectNotice, follow, press, search, signIn } from "../redmine";
import { bug } from "./start";

/** Gives the path of her account. */
export const dana = env.test("creates an account for Dana", { dependsOn: bug }, async (ctx) => {
  const page = await browse(ctx, "/users/new");
  await page.locator("#user_login").fill(DANA.login);
  await page.getByLabel("First name").fill("Dana");
  await page.getByLabel("Last name").fill("Reyes");
  await page.locator("#user_mail").fill("dana@example.com");
  await page.locator("#user_password").fill(DANA.password);
  await page.getByLabel("Confirmation").fill(DANA.password);
  await press(page, "Create");
  await expectNotice(page, "User dana created");

  const { sql } = ctx.svc.db;
  const users = await sql<{ id: number }>`select id, admin, status from users where login = 'dana'`;
  expect(users).toMatchObject([{ admin: false, status: 1 }]);
  expect(await sql`select address from email_addresses where user_id = ${users[0]?.id}`).toEqual([
    { address: "dana@example.com" },
  ]);
  return `/users/${users[0]?.id}`;
});

export const member = env.test("makes Dana a developer", { dependsOn: dana }, async (ctx) => {
  const page = await browse(ctx, "/projects/apollo/settings/members");
  await page.getByRole("link", { name: "New member" }).click();
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Dana Reyes").check();
  await dialog.getByLabel("Developer").check();
  await dialog.getByRole("button", { name: "Add" }).click();
  await expect(page.locator("tr.member .roles")).toHaveText("Developer");

  const { sql } = ctx.svc.db;
  expect(await sql`select login from users u join members on user_id = u.id`).toEqual([{ login: "dana" }]);
  expect(await sql`select name from roles r join member_roles on role_id = r.id`).toEqual([
    { name: "Developer" },
  ]);
  expect(await sql`select mail_notification from members`).toEqual([{ mail_notification: false }]);
});

env.test("promotes Dana", { dependsOn: member }, async (ctx) => {
  const row = (await browse(ctx)).locator("tr.member");
  await row.getByRole("link", { name: "Edit" }).click();
  await row.getByLabel("Manager").check();
  await row.getByLabel("Developer").uncheck();
  await row.getByRole("button", { name: "Save" }).click();
  await expect(row.locator(".roles")).toHaveText("Manager");
  expect(await ctx.svc.db.sql`select name from roles r join member_roles on role_id = r.id`).toEqual([
    { name: "Manager" },
  ]);
});

env.test("locks Dana out", { dependsOn: member }, async (ctx) => {
  const page = await browse(ctx, `${ctx.of(dana)}/edit`);
  await follow(page, "Lock");
  await signIn(ctx, DANA);
  await expect(page.locator("#flash_error")).toHaveText("Your account is locked.");
  expect(await ctx.svc.db.sql`select status from users where login = 'dana'`).toEqual([{ status: 3 }]);
});

env.test("keeps a developer out of the administration", { dependsOn: member }, async (ctx) => {
  await signIn(ctx, DANA);
  const page = await browse(ctx, "/admin");
  await expect(page.locator("#errorExplanation")).toHaveText("You are not authorized to access this page.");
  expect(await ctx.svc.db.sql`select login from users where admin`).toEqual([{ login: "admin" }]);
});

const category = env.test("gives Dana a category", { dependsOn: member }, async (ctx) => {
  const page = await browse(ctx, "/projects/apollo/issue_categories/new");
  await page.locator("#issue_category_name").fill("Doors");
  await page.getByLabel("Assignee").selectOption("Dana Reyes");
  await press(page, "Create");
  await expectNotice(page, "Successful creation");
  const categories = await ctx.svc.db.sql<{ id: number }>`
    select c.id, login from issue_categories c join users u on u.id = assigned_to_id`;
  expect(categories).toMatchObject([{ login: "dana" }]);
  return `/issue_categories/${categories[0]?.id}`;
});

const sorted = env.test("assigns an issue by its category", { dependsOn: category }, async (ctx) => {
  const page = await browse(ctx, "/projects/apollo/issues/new");
  await page.getByLabel("Subject").fill("The latch rattles");
  await page.locator("#issue_category_id").selectOption("Doors");
  await page.waitForFunction("jQuery.active === 0");
  await press(page, "Create");
  await expect(page.locator(".assigned-to .value")).toHaveText("Dana Reyes");

  const { sql } = ctx.svc.db;
  const latch = [{ subject: "The latch rattles" }];
  expect(await sql`select subject from issues where category_id is not null`).toEqual(latch);
  expect(await sql`select subject from issues where assigned_to_id is not null`).toEqual(latch);
});

env.test("keeps the assignee when the API deletes the category", { dependsOn: sorted }, async (ctx) => {
  expect((await api(ctx, ADMIN, "DELETE", `${ctx.of(category)}.json`)).status).toBe(204);

  const { sql } = ctx.svc.db;
  expect(await sql`select name from issue_categories`).toEqual([]);
  expect(await sql`select category_id from issues where assigned_to_id is not null`).toEqual([
    { category_id: null },
  ]);
});

const group = env.test("creates a group", { dependsOn: member }, async (ctx) => {
  const page = await browse(ctx, "/groups/new");
  await page.locator("#group_name").fill("Flight crew");
  await press(page, "Create");
  await expectNotice(page, "Successful creation");

  const { sql } = ctx.svc.db;
  const groups = await sql<{ id: number }>`select id, lastname from users where type = 'Group'`;
  expect(groups).toMatchObject([{ lastname: "Flight crew" }]);
  expect(await sql`select user_id from groups_users`).toEqual([]);
  return `/groups/${groups[0]?.id}`;
});

env.test("passes a group's role on to Dana", { dependsOn: group }, async (ctx) => {
  const { sql } = ctx.svc.db;
  const page = await browse(ctx, `${ctx.parent}/edit?tab=memberships`);
  const dialog = page.getByRole("dialog");
  await page.getByRole("link", { name: "Add projects" }).click();
  await dialog.getByLabel("Apollo").check();
  await dialog.getByLabel("Reporter").check();
  await dialog.getByRole("button", { name: "Add" }).click();
  await expect(page.locator("table.memberships")).toContainText("Reporter");
  expect(await sql`select id from members`).toHaveLength(2);
  expect(await sql`select id from member_roles where inherited_from is not null`).toEqual([]);

  await page.locator("#tab-users").click();
  await page.getByRole("link", { name: "New user" }).click();
  await dialog.getByLabel("Dana Reyes").check();
  await dialog.getByRole("button", { name: "Add" }).click();
  await expect(page.locator("table.users")).toContainText("Dana Reyes");
  expect(await sql`select login from users join groups_users on user_id = id`).toEqual([{ login: "dana" }]);
  expect(await sql`select id from members`).toHaveLength(2);
  expect(await sql`select id from member_roles`).toHaveLength(3);
  expect(
    await sql`select name from roles r join member_roles on role_id = r.id where inherited_from is not null`,
  ).toEqual([{ name: "Reporter" }]);
});

const watching = env.test("has Dana watch the bug", { dependsOn: member }, async (ctx) => {
  const page = await browse(ctx, ctx.of(bug));
  await page.locator("#watchers").getByRole("link", { name: "Add" }).click();
  await page.getByRole("dialog").getByLabel("Dana Reyes").check();
  await page.getByRole("dialog").getByRole("button", { name: "Add" }).click();
  await expect(page.locator("#watchers")).toContainText("Dana Reyes");
  expect(
    await ctx.svc.db.sql`select watchable_type from watchers join users u on u.id = user_id where not admin`,
  ).toEqual([{ watchable_type: "Issue" }]);
});

env.test("takes Dana off the watchers", { dependsOn: watching }, async (ctx) => {
  const watchers = (await browse(ctx)).locator("#watchers");
  await watchers.getByRole("listitem").filter({ hasText: "Dana" }).locator("a.delete").click();
  await expect(watchers).not.toContainText("Dana Reyes");
  expect(
    await ctx.svc.db.sql`select watchable_type from watchers join users u on u.id = user_id where not admin`,
  ).toEqual([]);
});

const hidden = env.test("makes the project private", { dependsOn: member }, async (ctx) => {
  const page = await browse(ctx);
  await page.locator("#tab-info").click();
  await page.locator("#project_is_public").uncheck();
  await press(page, "Save");
  await expectNotice(page, "Successful update");
  expect(await ctx.svc.db.sql`select is_public from projects`).toEqual([{ is_public: false }]);
});

const removed = env.test("takes Dana off the project", { dependsOn: hidden }, async (ctx) => {
  const page = await browse(ctx);
  await page.locator("#tab-members").click();
  await confirm(page, () => page.locator("tr.member").getByRole("link", { name: "Delete" }).click());
  await expect(page.locator("#tab-content-members .nodata")).toBeVisible();

  const { sql } = ctx.svc.db;
  expect(await sql`select id from members`).toEqual([]);
  expect(await sql`select id from member_roles`).toEqual([]);
  expect(await sql`select status from users where login = 'dana'`).toEqual([{ status: 1 }]);
});

const refused = env.test("refuses Dana the bug", { dependsOn: removed }, async (ctx) => {
  await signIn(ctx, DANA);
  const page = await browse(ctx, ctx.of(bug));
  await expect(page.locator("#errorExplanation")).toHaveText("You are not authorized to access this page.");
  expect(await ctx.svc.db.sql`select id from users where last_login_on is not null`).toHaveLength(2);
});

env.test("hides the bug from her search", { dependsOn: refused }, async (ctx) => {
  const page = await browse(ctx);
  await search(page, "hatch");
  await expect(page.getByRole("heading", { name: "Results" })).toHaveText("Results (0)");
  expect(await ctx.svc.db.sql`select id from issues where subject like '%hatch%'`).toHaveLength(1);
});
