/** Alice signs in once. The tests below go on in the very page that their parent left open. */

import { expect } from "forkspec";
import { env } from "../index";
import { account } from "./accounts";
import { COMET, METEORS, SATURN } from "./subscribing";

export const SITE = "http://miniflux:8080";

export const signedIn = env.group("browser", () => {
  const signedIn = env.test("signs in", { dependsOn: account }, async (ctx) => {
    const page = await ctx.browser();
    await page.goto(SITE);
    await page.getByLabel("Username").fill("alice");
    await page.getByLabel("Password").fill("alice-password");
    await page.getByRole("button", { name: "Login" }).click();
    await expect(page).toHaveURL(`${SITE}/unread`);
  });

  const halfFilled = env.test("begins to add a feed", { dependsOn: signedIn }, async (ctx) => {
    const page = await ctx.browser();
    await page.getByRole("link", { name: "Add feed" }).click();
    await page.getByLabel("URL", { exact: true }).pressSequentially("https://nightsky.example/");
  });

  // These two find the address half typed and the cursor at its end. Each finishes it in its own way.
  const subscribed = env.test("finishes the form with a feed", { dependsOn: halfFilled }, async (ctx) => {
    const page = await ctx.browser();
    await page.keyboard.type("sky.xml");
    await page.getByRole("button", { name: "Find a feed" }).click();

    await expect(page.getByRole("heading", { level: 1 })).toContainText("Night Sky");
    await expect(page.getByRole("article").getByRole("heading")).toHaveText([SATURN, COMET, METEORS]);
    expect(await ctx.svc.db.sql`select feed_url from feeds`).toEqual([
      { feed_url: "https://nightsky.example/sky.xml" },
    ]);
  });

  env.test("finishes the form with a missing file", { dependsOn: halfFilled }, async (ctx) => {
    const page = await ctx.browser();
    await page.keyboard.type("missing.xml");
    await page.keyboard.press("Enter");

    await expect(page.getByRole("alert")).toContainText("not found");
    await expect(page.getByLabel("URL", { exact: true })).toHaveValue("https://nightsky.example/missing.xml");
    expect(await ctx.svc.db.sql`select id from feeds`).toHaveLength(0);
  });

  env.test("reads an entry", { dependsOn: subscribed }, async (ctx) => {
    const page = await ctx.browser();
    await page.getByRole("link", { name: COMET }).click();
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(COMET);

    const unread = await ctx.of(account).alice.entries("status=unread");
    expect(unread.map((entry) => entry.title)).toEqual([SATURN, METEORS]);
  });

  env.test("keeps a second session signed out", { dependsOn: signedIn }, async (ctx) => {
    // A new name opens a session with no cookies.
    const stranger = await ctx.browser("stranger");
    await stranger.goto(`${SITE}/unread`);
    await expect(stranger.getByRole("button", { name: "Login" })).toBeVisible();
  });

  return signedIn;
});
