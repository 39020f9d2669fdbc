/** A custom field, from its definition to its deletion. */

import { expect } from "forkspec";
import { env } from "../index";
import { browse, confirm, editIssue, expectNotice, follow, press } from "../redmine";
import { bug } from "./start";

const defined = env.test("defines a custom field", { dependsOn: bug }, async (ctx) => {
  const page = await browse(ctx, "/custom_fields/new?type=IssueCustomField&custom_field[field_format]=list");
  await page.locator("#custom_field_name").fill("Module");
  await page.getByLabel("Possible values").fill("Command\nLunar");
  await page.getByLabel("Used as a filter").check();
  await page.getByLabel("Bug").check();
  await page.getByLabel("Apollo").check();
  await press(page, "Create");
  await expectNotice(page, "Successful creation");

  const { sql } = ctx.svc.db;
  const fields = await sql<{ id: number }>`select id, name, field_format, is_filter from custom_fields`;
  expect(fields).toMatchObject([{ name: "Module", field_format: "list", is_filter: true }]);
  expect(await sql`select id from custom_fields where possible_values like '%Command%Lunar%'`).toHaveLength(
    1,
  );
  expect(await sql`select is_for_all from custom_fields`).toEqual([{ is_for_all: false }]);
  expect(await sql`select name from trackers join custom_fields_trackers on tracker_id = id`).toEqual([
    { name: "Bug" },
  ]);
  expect(await sql`select name from projects join custom_fields_projects on project_id = id`).toEqual([
    { name: "Apollo" },
  ]);
  expect(await sql`select role_id from custom_fields_roles`).toEqual([]);
  expect(await sql`select value from custom_values`).toEqual([]);
  return `custom_field_values_${fields[0]?.id}`;
});

const filled = env.test("fills the field in", { dependsOn: defined }, async (ctx) => {
  const page = await browse(ctx, ctx.of(bug));
  await editIssue(page, { [ctx.parent]: "Lunar" });
  await expect(page.locator(".list_cf.attribute .value")).toHaveText("Lunar");
  expect(await ctx.svc.db.sql`select value from custom_values`).toEqual([{ value: "Lunar" }]);
});

env.test("deletes the field with its values", { dependsOn: filled }, async (ctx) => {
  const page = await browse(ctx, "/custom_fields");
  await confirm(page, () => follow(page, "Delete"));
  await expectNotice(page, "Successful deletion");

  const { sql } = ctx.svc.db;
  expect(await sql`select name from custom_fields`).toEqual([]);
  expect(await sql`select value from custom_values`).toEqual([]);
  expect(await sql`select tracker_id from custom_fields_trackers`).toEqual([]);
  expect(await sql`select subject from issues`).toEqual([{ subject: "The hatch sticks" }]);
});

env.test("asks for the field on bugs only", { dependsOn: defined }, async (ctx) => {
  const page = await browse(ctx, "/projects/apollo/issues/new");
  await expect(page.getByLabel("Module")).toContainText("Lunar");
  await page.locator("#issue_tracker_id").selectOption("Feature");
  await expect(page.getByLabel("Module")).toHaveCount(0);
});
