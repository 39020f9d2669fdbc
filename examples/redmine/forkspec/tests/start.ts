/** The trunk of the tree. */

import { expect } from "forkspec";
import { env } from "../index";
import { ADMIN, browse, expectNotice, press, signIn } from "../redmine";

export const signedIn = env.test("signs in", async (ctx) => {
  const page = await signIn(ctx, ADMIN);
  await expect(page.locator("#loggedas")).toHaveText("Logged in as admin");

  const { sql } = ctx.svc.db;
  expect(await sql`select login from users where last_login_on is not null`).toEqual([{ login: "admin" }]);
  expect(await sql`select distinct action from tokens where action = 'session'`).toHaveLength(1);
  expect(await sql`select name from projects`).toEqual([]);
});

export const project = env.test("creates a project", { dependsOn: signedIn }, async (ctx) => {
  const page = await browse(ctx, "/projects/new");
  await page.locator("#project_name").pressSequentially("Apollo");
  await expect(page.getByLabel("Identifier")).toHaveValue("apollo");
  await page.getByLabel("Forums").uncheck();
  await press(page, "Create");
  await expectNotice(page, "Successful creation");

  const { sql } = ctx.svc.db;
  expect(await sql`select identifier, is_public from projects`).toEqual([
    { identifier: "apollo", is_public: true },
  ]);
  expect(await sql`select name from enabled_modules where name in ('wiki', 'boards')`).toEqual([
    { name: "wiki" },
  ]);
  expect(await sql`select tracker_id from projects_trackers`).toHaveLength(3);
});

const refused = env.test("refuses an issue without a subject", { dependsOn: project }, async (ctx) => {
  const page = await browse(ctx, "/projects/apollo/issues/new");
  await page.locator("#issue_description").fill("It sticks **below zero**.");
  await press(page, "Create");
  await expect(page.locator("#errorExplanation")).toHaveText("Subject cannot be blank");
});

/** Gives the bug's path. It goes on in the form that its parent left open. */
export const bug = env.test("files a bug", { dependsOn: refused }, async (ctx) => {
  const page = await browse(ctx);
  await page.getByLabel("Subject").fill("The hatch sticks");
  await press(page, "Create");
  await expect(page.locator(".description strong").last()).toHaveText("below zero");

  const issues = await ctx.svc.db.sql<{ id: number }>`select id, subject from issues`;
  expect(issues).toMatchObject([{ subject: "The hatch sticks" }]);
  return `/issues/${issues[0]?.id}`;
});
