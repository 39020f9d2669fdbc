import { afterAll, expect, test } from "bun:test";
import { linkTo, placeOf, recordOf, timeline } from "./recording";
import { eventually, inView, PLAIN_HOST, shows, viewer } from "./viewer";

const { visit } = await viewer();
const artifacts = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  fetch: () => new Response(Bun.file(timeline)),
});
afterAll(() => artifacts.stop(true));

test("the keys that scroll work on a fresh page, and after a click", () =>
  visit(
    linkTo("late", { seq: 1 }),
    async (page) => {
      const scrolled = (selector) => page.locator(selector).evaluate((pane) => pane.scrollTop);
      const moves = async (key, selector) => {
        const before = await scrolled(selector);
        await page.keyboard.press(key);
        return Math.sign((await scrolled(selector)) - before);
      };
      await page.locator(".op > .details").waitFor();
      expect(await moves("PageDown", ".rows")).toBe(1);
      await page.keyboard.press("End");
      await inView(page.locator(".service-log summary").last(), /Log of/);
      await page.getByRole("button", { name: "Before" }).click();
      expect(await moves("PageUp", ".rows")).toBe(-1);
      await page.locator("h1").click();
      await page.keyboard.press("Home");
      expect(await scrolled(".rows")).toBe(0);

      await page.locator(".run-link").click();
      await page.getByRole("heading", { name: "Slowest" }).waitFor();
      for (const [key, direction] of Object.entries({ End: 1, Home: -1, ArrowDown: 1, Space: 1, PageUp: -1 }))
        expect([key, await moves(key, "main")]).toEqual([key, direction]);
    },
    { viewport: { width: 1280, height: 600 } },
  ));

test("the search finds a line of a test, and Tab leads to what it found", () =>
  visit(linkTo("saves"), async (page) => {
    const found = page.locator(".tree a:not(.faint) .name");
    const failure = placeOf("shipped by sea");
    for (const [query, ...names] of [
      [failure, "logs"],
      [`(/home/ada/shop/forkspec/${failure}:15)`, "logs"],
      [placeOf('env.test("long"'), "long"],
      [placeOf("echo one"), "subset"],
      [failure.slice(0, -1)],
      [placeOf("const read ="), "equal", "subset", "late"],
    ]) {
      await page.getByRole("searchbox").fill(query);
      await shows(found, ...names);
    }
    await page.keyboard.press("Tab");
    await shows(page.locator(":focus .name"), "equal");
    await page.keyboard.press("ArrowDown");
    await shows(page.locator("h1, :focus .name"), "subset", "subset");
    await page.getByRole("searchbox").fill("fills");
    await shows(found, "fills");
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await shows(page.locator("h1"), "fills");
  }));

test("a link is copied on plain HTTP, and shown if the browser refuses", () => {
  const link = `http://${PLAIN_HOST}:${artifacts.port}/#test=${recordOf("fills").id}&event=`;
  return visit(`${link}2`, async (page) => {
    const pasted = async () => {
      await shows(page.locator("output"), "Link copied");
      await page.getByRole("searchbox").fill("");
      await page.keyboard.press("Control+v");
      return page.getByRole("searchbox").inputValue();
    };
    expect(await page.evaluate("isSecureContext")).toBe(false);
    await page.keyboard.press("c");
    await eventually(pasted, `${link}2`);
    await page.locator('[data-seq="3"] > a').click();
    await eventually(pasted, `${link}3`);

    await page.evaluate("document.execCommand = () => false, 0");
    await page.keyboard.press("Escape");
    await page.keyboard.press("c");
    await shows(page.locator("output, [role=alert] code"), "", `${link}3`);
  });
});
