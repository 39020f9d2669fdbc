import { expect, expectRaw } from "forkspec";
import { APP, env } from "../index";
import { opened } from "./start";

const soon = { timeout: 200 };

/** The packages are imported late, so that no other test loads them. */
env.test("packages judge the page as they would Playwright's", { dependsOn: opened }, async (ctx) => {
  const [{ expect: theirs }, { default: AxeBuilder }, { default: chai }] = await Promise.all([
    import("@playwright/test"),
    import("@axe-core/playwright"),
    import("chai"),
  ]);
  const page = await ctx.browser();
  await page.setContent(`<title>T</title><h1>Cart</h1><p hidden>Empty</p><img src="data:,">`);
  const [shown, hidden] = [page.getByText("Cart"), page.getByText("Empty")];

  await theirs(shown).toBeVisible();
  await theirs(page).toHaveTitle(await page.title());
  await theirs.poll(() => shown.count()).toBe(1);
  await theirs(async () => theirs(await shown.textContent()).toBe("Cart")).toPass();
  await expect(theirs(hidden).toBeVisible(soon)).rejects.toThrow("toBeVisible");
  await expect(theirs.poll(() => hidden.isVisible(), soon).toBeTruthy()).rejects.toThrow("toBeTruthy");
  await expect(theirs(hidden.isVisible()).resolves.toBeTruthy()).rejects.toThrow("toBeTruthy");
  const [isShown, text] = [await hidden.isVisible(), await shown.textContent()];
  expect(() => theirs(isShown).toBeTruthy()).toThrow("toBeTruthy");
  expect(() => theirs(text).not.toBe("Cart")).toThrow("toBe");
  expect(() => chai.expect(isShown).to.be.ok).toThrow("truthy");
  expect(() => chai.expect({ text }).not.to.deep.equal({ text: "Cart" })).toThrow("deeply equal");

  const { violations } = await new AxeBuilder({ page }).withRules(["image-alt", "document-title"]).analyze();
  expectRaw(
    "the violations",
    violations.map(({ id }) => id),
  ).toEqual(["image-alt"]);
  expect(() => new AxeBuilder({ page: ctx.browser("closed") })).toThrow("has not started yet");
});

env.test("the plain page is Playwright's", { dependsOn: opened }, async (ctx) => {
  const page = await ctx.browser();
  const plain = page.unwrap();
  expectRaw("a read", Object.is(await plain.title(), "Shop")).toBe(true);
  expectRaw("the frames", plain.mainFrame() === (page.mainFrame() as unknown)).toBe(true);
  const tags = (names: string[]) => names.filter((name) => document.querySelector(name) && name !== "ul");
  expectRaw("the tags", await plain.evaluate(tags, ["h1", "ul", "h6"])).toEqual(["h1"]);
  await expect(plain.waitForFunction(async () => false, null, soon)).rejects.toThrow("Timeout 200ms");
  await expect(plain.getByRole("listitem")).toHaveCount(3);
  await expect(expect(plain).toHaveTitle("Another", soon)).rejects.toThrow("Shop");
});

env.test("a request of the page", { dependsOn: opened }, async (ctx) => {
  const page = await ctx.browser();
  const response = await page.request.post(`${APP}/orders`, { params: { n: 1 }, data: { item: "Pear" } });
  expect(response.status()).toBe(404);
  expect(await response.text()).toContain("found");
});
