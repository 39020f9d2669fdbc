import { assert, expect } from "forkspec";
import { APP, env } from "../index";
import { opened } from "./start";

const soon = { timeout: 200 };

env.test("reads a password back", { dependsOn: opened }, async (ctx) => {
  const page = await ctx.browser();
  const password = atob("aHVudGVyJiI8Mj4=");
  await page.setContent(`<input type=password aria-label=P oninput="this.setAttribute('value', value)">`);
  const field = page.getByLabel("P");
  await field.fill(password);
  expect(await page.locator("body").ariaSnapshot()).toContain("textbox");
  expect(await page.content()).toContain(`value="`);
  expect(await field.inputValue()).toBe(password);
  assert.equal(await field.inputValue(), password);
  expect(await field.evaluate((input) => ({ values: [input.value] }))).toEqual({ values: [password] });
  const value = await field.inputValue();
  expect(() => expect(value).not.toBe(password)).toThrow("********");
  expect(() => expect(value).toBe("another")).toThrow("********");
});

env.test("a function may be a string", { dependsOn: opened }, async (ctx) => {
  const page = await ctx.browser();
  expect(await page.evaluate("title", "() => document.title")).toBe("Shop");
  expect(await page.evaluate("twice", "async function (n) { return n * 2 };", 4)).toBe(8);
  expect(await page.locator("h1").evaluate("tag", "(h, end) => h.tagName + end // why", "!")).toBe("H1!");
  expect(await page.$$eval("li", "items => items.length")).toBe(3);
  expect(await page.evaluate("called already", "(() => 1)()")).toBe(1);
  await expect(page.waitForFunction("() => false", null, soon)).rejects.toThrow("Timeout 200ms");
  await page.waitForFunction("(n) => n === 1", 1);
  expect(() => page.evaluate("(text) => text", "name")).toThrow("the label of evaluate");
});

env.test("what is only truthy is not true", { dependsOn: opened }, async (ctx) => {
  const page = await ctx.browser();
  const [slow, promising] = [async () => false, () => Promise.resolve(false)] as never[];
  expect(() => page.waitForURL(slow)).toThrow("can't be async");
  for (const never of [slow, promising, "async () => false", "Promise.resolve(0)"])
    await expect(page.waitForFunction(never, null, soon)).rejects.toThrow("Timeout 200ms");
  await expect(page.locator("h1").waitForFunction(promising, null, soon)).rejects.toThrow("Timeout 200ms");
  await expect(page.waitForFunction(() => Promise.reject(new Error("broken")))).rejects.toThrow("broken");
  const third = await page.waitForFunction(async (last) => {
    window.name += "x";
    return window.name === last && last;
  }, "xxx");
  expect(await third.jsonValue()).toBe("xxx");
  expect(() => expect(page).toHaveURL(slow)).toThrow("can't be async");
  await expect(page.waitForURL(promising)).rejects.toThrow("can't be async");
  await expect(expect(page).not.toHaveURL(promising)).rejects.toThrow("can't be async");
  await expect(page.getByAltText("Dot")).toHaveAttribute("src");
  expect(() => expect(page.getByAltText("Dot")).toHaveAttribute("src", undefined)).toThrow("is undefined");

  const paths = await page.evaluate<string[]>("paths", `["/mocked"]`);
  const listed = (url: URL) => paths.includes(url.pathname) as never;
  const mocked = (path: string) =>
    page.evaluate("fetch", (url) => fetch(url).then((reply) => reply.status === 202), APP + path);
  await page.route(listed, (route) => route.fulfill({ status: 202 }));
  expect(await mocked("/mocked")).toBe(true);
  expect(await mocked("/frame")).toBe(false);
  await page.unroute(listed);
  expect(await mocked("/mocked")).toBe(false);

  const no = await page.getByText("Cherry").isVisible();
  await page.exposeFunction("no", () => no);
  await page.exposeBinding("later", async () => no);
  expect(await page.evaluate("ask", "Promise.all([no(), later()])")).toEqual([false, false]);
});

env.test("the latest timeout holds", { dependsOn: opened }, async (ctx) => {
  const page = await ctx.browser();
  page.setDefaultTimeout(100);
  const missing = (await ctx.browser({ timeout: 300 })).getByText("Cherry");
  await expect(missing.click()).rejects.toThrow("Timeout 300ms");
  await expect(expect(missing).toBeVisible()).rejects.toThrow("after 300 ms");
});

const raced = env.test("a wait for a dialog loses a race", { dependsOn: opened }, async (ctx) => {
  const page = await ctx.browser();
  await Promise.race([page.waitForEvent("dialog", { timeout: 600_000 }), page.getByText("Pear").waitFor()]);
});

env.test("the loser takes no dialog of a child", { dependsOn: raced }, async (ctx) => {
  const page = await ctx.browser();
  await page.getByRole("button", { name: "Ask" }).click();
  await expect(page.locator("#result")).toHaveText("false");
});
