/** The wiki. Drafts that were never saved pass from parent to child with the page. */

import { expect } from "forkspec";
import { env } from "../index";
import { act, browse, confirm, expectNotice, follow, leave, press, search } from "../redmine";
import { project } from "./start";

const drafted = env.test("drafts the wiki's start page", { dependsOn: project }, async (ctx) => {
  const page = await browse(ctx, "/projects/apollo/wiki");
  await expect(page.locator("#content_text")).toHaveValue("# Wiki");
  await page.locator("#content_text").fill("# Mission\n\nLand on Sunday. See the [[Checklist]].");
});

const published = env.test("saves the start page", { dependsOn: drafted }, async (ctx) => {
  const page = await browse(ctx);
  await press(page, "Save");
  await expect(page.locator(".wiki-page h1")).toContainText("Mission");

  const { sql } = ctx.svc.db;
  expect(await sql`select title from wiki_pages`).toEqual([{ title: "Wiki" }]);
  expect(await sql`select version from wiki_contents where text like '%Sunday%'`).toEqual([{ version: 1 }]);
  expect(await sql`select id from wiki_content_versions`).toHaveLength(1);
});

const edited = env.test("edits the page", { dependsOn: published }, async (ctx) => {
  const page = await browse(ctx);
  await leave(page, () => page.locator("#content > .contextual").getByRole("link", { name: "Edit" }).click());
  await page.locator("#content_text").fill("# Mission\n\nLand on Monday. See the [[Checklist]].");
  await press(page, "Save");
  await expect(page.locator("div.wiki-page")).toContainText("Land on Monday");
  expect(await ctx.svc.db.sql`select version from wiki_contents`).toEqual([{ version: 2 }]);
});

const compared = env.test("compares the two versions", { dependsOn: edited }, async (ctx) => {
  const page = await browse(ctx, "/projects/apollo/wiki/Wiki/2/diff");
  await expect(page.locator(".diff_out")).toHaveText("Sunday.");
  await expect(page.locator(".diff_in")).toHaveText("Monday.");
  expect(await ctx.svc.db.sql`select id from wiki_content_versions`).toHaveLength(2);
});

env.test("rolls the edit back", { dependsOn: compared }, async (ctx) => {
  const page = await browse(ctx);
  await follow(page, "1");
  await act(page, "Rollback");
  await press(page, "Save");
  await expect(page.locator("div.wiki-page")).toContainText("Land on Sunday");
  expect(await ctx.svc.db.sql`select version from wiki_contents`).toEqual([{ version: 3 }]);
});

env.test("locks the page", { dependsOn: published }, async (ctx) => {
  const page = await browse(ctx);
  await act(page, "Lock");
  await expect(page.locator(".wiki-update-info .badge")).toHaveText("locked");
  expect(await ctx.svc.db.sql`select protected from wiki_pages`).toEqual([{ protected: true }]);
});

env.test("watches the page", { dependsOn: published }, async (ctx) => {
  const page = await browse(ctx);
  await page.getByRole("link", { name: "Watch", exact: true }).click();
  await expect(page.getByRole("link", { name: "Unwatch" })).toBeVisible();
  expect(await ctx.svc.db.sql`select watchable_type from watchers`).toEqual([{ watchable_type: "WikiPage" }]);
});

env.test("finds the page by its text", { dependsOn: published }, async (ctx) => {
  const page = await browse(ctx);
  await search(page, "sunday");
  await expect(page.locator("#search-results .highlight")).toHaveText("Sunday");
});

env.test("renames the page", { dependsOn: published }, async (ctx) => {
  const page = await browse(ctx);
  await act(page, "Rename");
  await page.locator("#wiki_page_title").fill("Mission");
  await press(page, "Rename");
  await expect(page).toHaveURL(/\/wiki\/Mission$/);
  expect(await ctx.svc.db.sql`select title, redirects_to from wiki_redirects`).toEqual([
    { title: "Wiki", redirects_to: "Mission" },
  ]);
});

env.test("deletes the page", { dependsOn: published }, async (ctx) => {
  const page = await browse(ctx);
  await confirm(page, () => act(page, "Delete"));
  await expectNotice(page, "Successful deletion");
  expect(await ctx.svc.db.sql`select title from wiki_pages`).toEqual([]);
});

env.test("lists the page in the project's activity", { dependsOn: published }, async (ctx) => {
  const page = await browse(ctx, "/projects/apollo/activity?show_wiki_edits=1");
  await expect(page.locator("#activity dt")).toContainText("Wiki edit: Wiki (#1)");
  expect(
    await ctx.svc.db.sql`select login from users u join wiki_content_versions on author_id = u.id`,
  ).toEqual([{ login: "admin" }]);
});

const linked = env.test("follows a link to a missing page", { dependsOn: published }, async (ctx) => {
  const page = await browse(ctx);
  await follow(page, "Checklist");
  await expect(page.locator("#content_text")).toHaveValue("# Checklist");
});

env.test("saves it under the start page", { dependsOn: linked }, async (ctx) => {
  const page = await browse(ctx);
  await press(page, "Save");
  await expect(page.locator(".breadcrumb")).toContainText("Wiki");

  const { sql } = ctx.svc.db;
  expect(await sql`select title from wiki_pages where parent_id is null`).toEqual([{ title: "Wiki" }]);
  expect(await sql`select title from wiki_pages where parent_id > 0`).toEqual([{ title: "Checklist" }]);
  expect(await sql`select version from wiki_contents where text = '# Checklist'`).toEqual([{ version: 1 }]);
});

const bold = env.test("makes a word bold with the toolbar", { dependsOn: linked }, async (ctx) => {
  const page = await browse(ctx);
  await page.locator("#content_text").fill("Fuel");
  await page.locator("#content_text").selectText();
  await page.locator(".jstb_strong").click();
  await expect(page.locator("#content_text")).toHaveValue("**Fuel**");
});

env.test("previews the draft", { dependsOn: bold }, async (ctx) => {
  const page = await browse(ctx);
  await page.getByRole("link", { name: "Preview" }).click();
  await expect(page.locator(".wiki-preview strong")).toHaveText("Fuel");
});

const previewed = env.test("previews a task list", { dependsOn: bold }, async (ctx) => {
  const page = await browse(ctx);
  await page.locator("#content_text").fill("- [x] Fuel\n- [ ] Oxygen");
  await page.getByRole("link", { name: "Preview" }).click();
  await expect(page.locator(".wiki-preview li")).toHaveText(["Fuel", "Oxygen"]);
  await expect(page.locator(".wiki-preview input:checked")).toHaveCount(1);
});

env.test("still has the draft after the preview", { dependsOn: previewed }, async (ctx) => {
  const page = await browse(ctx);
  await page.locator(".tab-edit").click();
  await expect(page.locator("#content_text")).toBeVisible();
  await expect(page.locator("#content_text")).toHaveValue("- [x] Fuel\n- [ ] Oxygen");
});

const sidebar = env.test("writes a sidebar", { dependsOn: published }, async (ctx) => {
  const page = await browse(ctx, "/projects/apollo/wiki/Sidebar/edit");
  await page.locator("#content_text").fill("Call Houston first");
  await press(page, "Save");
  await expect(page.locator("div.wiki-page")).toHaveText("Call Houston first");
  expect(await ctx.svc.db.sql`select title from wiki_pages where protected`).toEqual([{ title: "Sidebar" }]);
});

env.test("shows the sidebar beside the index", { dependsOn: sidebar }, async (ctx) => {
  const page = await browse(ctx);
  await follow(page, "Index by title");
  await expect(page.locator("#sidebar")).toContainText("Call Houston first");
  await expect(page.locator(".pages-hierarchy li")).toHaveText(["Sidebar", "Wiki"]);

  const { sql } = ctx.svc.db;
  expect(await sql`select id from wiki_pages where parent_id is null`).toHaveLength(2);
  expect(await sql`select start_page from wikis`).toEqual([{ start_page: "Wiki" }]);
});
