/** What many tests do in Redmine. */

import { type Browser, expect, type ServiceContext } from "forkspec";

export const REDMINE = "http://redmine:3000";

/** The context of a test or a setup. */
export type Visitor = Pick<ServiceContext, "browser" | "fetch" | "poll">;

export interface Account {
  login: string;
  password: string;
}

export const ADMIN: Account = { login: "admin", password: "admin" };
export const DANA: Account = { login: "dana", password: "correct-horse" };

/** The page as the parent left it, or at `path`. Children inherit the options. */
export async function browse(ctx: Visitor, path?: string): Promise<Browser> {
  const page = await ctx.browser({ timeout: 30_000 });
  if (path) await page.goto(REDMINE + path);
  return page;
}

export async function signIn(ctx: Visitor, { login, password }: Account): Promise<Browser> {
  const page = await browse(ctx);
  await page.context().clearCookies();
  await page.goto(`${REDMINE}/login`);
  await page.locator("#username").fill(login);
  await page.locator("#password").fill(password);
  await press(page, "Login");
  return page;
}

/** Presses a form's button, and waits for the page that answers. */
export function press(page: Browser, name: string): Promise<void> {
  return leave(page, () => page.getByRole("button", { name, exact: true }).first().click());
}

/** Follows a link, and waits for its page. */
export function follow(page: Browser, name: string): Promise<void> {
  return leave(page, () => page.getByRole("link", { name, exact: true }).first().click());
}

/** Redmine's pages bind their handlers as they load, so an earlier click could be lost. */
export async function leave(page: Browser, action: () => Promise<unknown>): Promise<void> {
  await Promise.all([page.waitForEvent("load"), action()]);
}

/** Does something that asks "Are you sure?", and says yes. */
export function confirm(page: Browser, action: () => Promise<unknown>): Promise<unknown> {
  page.once("dialog", (dialog) => dialog.accept());
  return action();
}

export async function expectNotice(page: Browser, text: string): Promise<void> {
  await expect(page.locator("#flash_notice")).toContainText(text);
}

/** A request to the REST API. */
export function api(ctx: Visitor, as: Account, method: string, path: string, body?: object) {
  const headers = {
    authorization: `Basic ${btoa(`${as.login}:${as.password}`)}`,
    "content-type": "application/json",
  };
  return ctx.fetch(REDMINE + path, { method, headers, body: JSON.stringify(body) });
}

/** Chooses from the "…" menu of an issue or a wiki page. */
export async function act(page: Browser, name: string): Promise<void> {
  const actions = page.locator("#content > .contextual").first();
  await actions.locator(".drdn-trigger").click();
  await leave(page, () => actions.getByRole("link", { name }).click());
}

/** Edits the issue that the page shows. Fields go by the names in its form, such as `status_id`. */
export async function editIssue(page: Browser, fields: Record<string, string>): Promise<void> {
  await page.locator("#content > .contextual").getByRole("link", { name: "Edit" }).first().click();
  for (const [name, value] of Object.entries(fields)) {
    const field = page.locator(`#issue_${name}`);
    if (/_id$|^done_ratio$|^custom_field/.test(name)) await field.selectOption({ label: value });
    else await field.fill(value);
    // A new status has Redmine draw the form again.
    if (name === "status_id") await page.waitForFunction("jQuery.active === 0");
  }
  await press(page, "Submit");
  await expectNotice(page, "Successful update");
}

/** Files an issue in Apollo, and stays on its page. */
export async function fileIssue(ctx: Visitor, subject: string): Promise<Browser> {
  const page = await browse(ctx, "/projects/apollo/issues/new");
  await page.getByLabel("Subject").fill(subject);
  await press(page, "Create");
  return page;
}

/** Chooses from the right-click menu of the first issue in a list. */
export async function chooseInList(page: Browser, menu: string, item: string): Promise<void> {
  await page.locator("tr.issue td.status").first().click({ button: "right" });
  await page.locator("#context-menu").getByRole("link", { name: menu }).hover();
  await leave(page, () => page.locator("#context-menu").getByRole("link", { name: item }).click());
}

export async function search(page: Browser, words: string): Promise<void> {
  await page.locator("#q").fill(words);
  await leave(page, () => page.locator("#q").press("Enter"));
}
