const { test, expect } = require("@playwright/test");
const { agree, cookies, fired } = require("./pages.cjs");

test("an advance fires timers once, and ends cookies", async ({ page, context, forkspec }) => {
  await page.goto("/sign-in");
  await forkspec.clock.advance("30m");
  expect([await fired(page), await cookies(page)]).toEqual([[], "day hour script session"]);
  await forkspec.clock.advance(10 * 3_600_000);
  expect([await fired(page), await cookies(page)]).toEqual([[1, "beat", 3], "day session"]);
  await forkspec.svc.web.sleep("1d");
  expect([await fired(page), await cookies(page)]).toEqual([["beat"], "session"]);
  await page.evaluate(() => clearInterval(window.beat));
  await forkspec.clock.advance("1d");
  expect(await fired(page)).toEqual([48]);

  const later = await context.newPage();
  await later.goto("/sign-in");
  expect([await fired(later), await cookies(later)]).toEqual([[], "day hour script session"]);
  for (const frame of [page, page.frames()[1], later]) await agree(frame);
  expect(((await forkspec.clock.now()) - Date.now()) / 3_600_000).toBeCloseTo(58.5, 1);
});

test("a set fires nothing, in either direction", async ({ page, browser, forkspec }) => {
  await page.goto("/sign-in");
  await forkspec.clock.set(new Date("1999-06-01T00:00Z"));
  expect([await agree(page), await cookies(page)]).toEqual([1999, "day hour script session"]);
  const years = () => [Date(), new (class extends Date {})(), new Intl.DateTimeFormat("en").format(), Temporal.Now.plainDateISO()].map(String);
  for (const year of await page.evaluate(years)) expect(year).toContain("1999");

  const saved = await forkspec.snapshot();
  await forkspec.clock.set("2100-06-01T00:00Z");
  expect([await agree(page), await cookies(page), await fired(page)]).toEqual([2100, "session", []]);
  const other = await browser.newPage();
  await other.goto("/");
  expect(await agree(other)).toBe(2100);
  await other.close();
  await saved.restore();
  expect(await agree(page)).toBe(1999);
});

test("bad input is refused at its line", async ({ page, forkspec }) => {
  await page.goto("/");
  const advance = async () => void (await forkspec.clock.advance(Number.NaN));
  expect(await advance().catch((error) => error.stack)).toMatch(/"1h30m".*a\.spec\.js:/s);
  await expect(forkspec.clock.advance(-1)).rejects.toThrow("is negative");
  await expect(forkspec.clock.set("2026-01-15T09:00")).rejects.toThrow("has no zone");
});

test("a timer may open a dialog, and lead to another page", async ({ page, forkspec }) => {
  await page.goto("/");
  page.on("dialog", (dialog) => dialog.accept());
  await page.evaluate(() => setTimeout(() => confirm("Sign in again?") && location.assign("/sign-in"), 60_000));
  await forkspec.clock.advance("1w");
  await page.waitForURL("**/sign-in");
  await agree(page);
});

test.describe("a page that tests share", () => {
  test.describe.configure({ mode: "parallel" });
  let page;
  test.beforeAll(async ({ browser }) => {
    page = await browser.newPage();
    await page.goto("http://localhost:3000/sign-in");
  });
  for (const name of "abc") {
    test(`is at the host's time again in ${name}`, async ({ forkspec }) => {
      await agree(page);
      expect(Math.abs((await page.evaluate(() => Date.now())) - Date.now())).toBeLessThan(60_000);
      expect(await cookies(page)).toBe("day hour script session");
      await forkspec.clock.advance("2w");
      await agree(page);
      expect(await cookies(page)).toBe("session");
    });
  }
});
