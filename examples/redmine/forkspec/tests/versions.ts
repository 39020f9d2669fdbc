/** A version, and the roadmap. */

import { expect } from "forkspec";
import { env } from "../index";
import { browse, editIssue, expectNotice, follow, leave, press } from "../redmine";
import { bug } from "./start";

const planned = env.test("plans a version", { dependsOn: bug }, async (ctx) => {
  const page = await browse(ctx, "/projects/apollo/versions/new");
  await page.locator("#version_name").fill("Block II");
  await page.locator("#version_effective_date").fill("2099-07-20");
  await press(page, "Create");
  await expect(page.locator("table.versions td.name")).toHaveText("Block II");

  const { sql } = ctx.svc.db;
  expect(await sql`select effective_date::text as due, status from versions`).toEqual([
    { due: "2099-07-20", status: "open" },
  ]);
  expect(await sql`select default_version_id from projects`).toEqual([{ default_version_id: null }]);
});

const targeted = env.test("targets the version", { dependsOn: planned }, async (ctx) => {
  const page = await browse(ctx, ctx.of(bug));
  await editIssue(page, { fixed_version_id: "Block II" });
  await expect(page.locator(".fixed-version .value")).toHaveText("Block II");
  expect(await ctx.svc.db.sql`select name from versions v join issues on fixed_version_id = v.id`).toEqual([
    { name: "Block II" },
  ]);
});

env.test("counts the bug on the roadmap", { dependsOn: targeted }, async (ctx) => {
  const page = await browse(ctx);
  await follow(page, "Roadmap");
  await expect(page.locator("#roadmap .progress-info")).toHaveText("1 issue (0 closed — 1 open)");
  expect(await ctx.svc.db.sql`select closed_on from issues`).toEqual([{ closed_on: null }]);
});

const complete = env.test("completes the version", { dependsOn: targeted }, async (ctx) => {
  const page = await browse(ctx);
  await editIssue(page, { status_id: "Closed" });
  await follow(page, "Block II");
  await expect(page.locator(".version-overview .percent")).toHaveText("100%");

  const { sql } = ctx.svc.db;
  expect(await sql`select id from issues where closed_on is null`).toEqual([]);
  expect(await sql`select done_ratio from issues`).toEqual([{ done_ratio: 0 }]);
  expect(await sql`select status from versions`).toEqual([{ status: "open" }]);
});

env.test("closes the version", { dependsOn: complete }, async (ctx) => {
  const page = await browse(ctx);
  await leave(page, () =>
    page.locator("#content > .contextual").getByRole("link", { name: "Edit", exact: true }).click(),
  );
  await page.locator("#version_status").selectOption("closed");
  await press(page, "Save");
  await expectNotice(page, "Successful update");

  const { sql } = ctx.svc.db;
  expect(await sql`select status from versions`).toEqual([{ status: "closed" }]);
  expect(await sql`select effective_date::text as due from versions`).toEqual([{ due: "2099-07-20" }]);
  expect(await sql`select id from issues where fixed_version_id is not null`).toHaveLength(1);
  expect(await sql`select id from issues where closed_on is null`).toEqual([]);
  expect(await sql`select prop_key from journal_details order by id`).toEqual([
    { prop_key: "fixed_version_id" },
    { prop_key: "status_id" },
  ]);
});
