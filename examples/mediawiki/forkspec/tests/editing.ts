import { expect } from "forkspec";
import { env } from "../index";
import { address, SITE, save } from "../wiki";
import { up } from "./services";

const TEXT = "Boil the water, then ask [[Ada]].";

const signedUp = env.test("a visitor makes an account", { dependsOn: up, tags: ["smoke"] }, async (ctx) => {
  const page = await ctx.browser();
  await page.goto(SITE);
  await expect(page).toHaveURL(`${SITE}/index.php?title=Main_Page`);
  await page.goto(address("Special:CreateAccount"));
  await page.getByLabel("Username").fill("Ada");
  await page.getByLabel("Password", { exact: true }).fill("analytical-engine");
  await page.getByLabel("Confirm password").fill("analytical-engine");
  await page.getByRole("button", { name: "Create your account" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Welcome, Ada!");

  // MediaWiki keeps its text in binary columns.
  const [user] = await ctx.svc.db.sql<{
    id: number;
  }>`select user_id as id from user where user_name = ${"Ada"}`;
  return { userId: user?.id };
});

const written = env.test("she writes a page", { dependsOn: signedUp, tags: ["smoke"] }, async (ctx) => {
  const page = await ctx.browser();
  await page.goto(address("Tea", { action: "edit" }));
  await save(page, TEXT, "A start");
  await expect(page.locator("#mw-content-text")).toContainText("Boil the water, then ask Ada.");

  expect(
    await ctx.svc.db.sql`
      select actor_user as author, rev_len as size from page
      join revision on rev_page = page_id join actor on actor_id = rev_actor
      where page_title = ${"Tea"}`,
  ).toEqual([{ author: ctx.parent.userId, size: TEXT.length }]);
});

// Each of these starts from that page, in that browser, and sees nothing of what the others do.

env.test("she corrects it", { dependsOn: written }, async (ctx) => {
  const page = await ctx.browser();
  await page.goto(address("Tea", { action: "edit" }));
  await save(page, "Warm the pot first.", "The right order");
  await expect(page.locator("#mw-content-text")).toContainText("Warm the pot first.");
  await page.goto(address("Tea", { action: "history" }));
  await expect(page.locator("#pagehistory .comment")).toHaveText([/The right order/, /A start/]);
  expect(await ctx.svc.web.source("Tea")).toBe("Warm the pot first.");
});

env.test("she renames it", { dependsOn: written }, async (ctx) => {
  const page = await ctx.browser();
  await page.goto(address("Special:MovePage/Tea"));
  await page.locator("[name=wpNewTitleMain]").fill("Green tea");
  await page.getByRole("button", { name: "Move page" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Move succeeded");

  // `cast` turns a binary column into text.
  expect(
    await ctx.svc.db.sql`
      select cast(page_title as char) as title, page_is_redirect as redirects from page
      where page_title in (${["Tea", "Green_tea"]}) order by title`,
  ).toEqual([
    { title: "Green_tea", redirects: 0 },
    { title: "Tea", redirects: 1 },
  ]);
  expect(await ctx.svc.web.source("Green tea")).toBe(TEXT);
});

env.test("only an administrator may delete it", { dependsOn: written }, async (ctx) => {
  const page = await ctx.browser();
  await page.goto(address("Tea", { action: "delete" }));
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Permission error");

  const admin = await ctx.browser("admin");
  await admin.goto(address("Special:UserLogin", { returnto: "Tea", returntoquery: "action=delete" }));
  await admin.getByLabel("Username").fill("Admin");
  await admin.getByLabel("Password").fill("only-for-development");
  await admin.getByRole("button", { name: "Log in" }).click();
  await admin.getByRole("button", { name: "Delete page" }).click();
  await expect(admin.getByRole("heading", { level: 1 })).toHaveText("Action complete");

  expect(await ctx.svc.web.source("Tea")).toBeNull();
  expect(await ctx.svc.db.sql`select count(*) as revisions from archive`).toEqual([{ revisions: 1 }]);
});

env.test("a reader finds it", { dependsOn: written }, async (ctx) => {
  const page = await ctx.browser("reader");
  await page.goto(address("Special:Search", { search: "water", fulltext: "1" }));
  await page.locator(".mw-search-results").getByRole("link", { name: "Tea" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Tea");
  expect(await ctx.svc.web.source("Tea")).toBe(TEXT);
});
