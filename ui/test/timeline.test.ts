import { expect, test } from "bun:test";
import { check, http, runOf, shop, sql, testOf, text } from "./records";
import { eventually, shows, viewer } from "./viewer";

const { write, visit } = await viewer();
const url = write(shop);
const row = (page, seq) => page.locator(`[data-seq="${seq}"]`);
const chosen = (page) => page.locator(".row[aria-current]").getAttribute("data-seq");
const order = (page) =>
  page
    .locator("[data-seq], .lines span")
    .evaluateAll((all) => all.map((one) => Number(one.dataset.seq) || one.textContent));

test("opens at the first failure, with the checked path highlighted in its op", () =>
  visit(url, async (page) => {
    await shows(page.locator("h1"), "places an order");
    await shows(page.locator(".origin"), "body.total of GET app:3000/orders/7 → 200");
    await shows(page.locator(".mark-failed"), '"total": 1305');
    await shows(page.locator(".mark-passed"), "200", '"price": 900');
    await shows(
      page.locator(".leads pre"),
      "app looked up tax.example.test, and nothing answers to it.",
      "ERROR no tax rate for cup",
    );
    expect(await page.title()).toBe("2 tests failed · shop");
    expect(await page.locator(".rows").innerText()).toContain("40 earlier lines left out");
  }));

test("puts assertions under their ops, log lines where they happened, and a poll in one row", () =>
  visit(url, async (page) => {
    expect(await order(page)).toEqual([
      1,
      3,
      5,
      14,
      "ERROR no tax rate for cup",
      2,
      4,
      6,
      7,
      8,
      "shipping 7",
      9,
      11,
      12,
      "charged",
      13,
    ]);
    expect(await page.locator(".row.check:not(.under)").getAttribute("data-seq")).toBe("13");
    await row(page, 4).click();
    await shows(page.locator("td.mark"), "tea");
    await shows(page.locator("tbody tr"), "0 4 tea", "1 null cup");
    await row(page, 8).click();
    await shows(page.locator("mark"), "2 items");
    await row(page, 11).click();
    await shows(page.locator(".poll .mark.chosen"), "to: 'ada',");
    await row(page, 10).waitFor();
  }));

test("a link leads to one event, even in a folded poll", () =>
  visit(`${url}#test=places%20an%20order&event=10`, async (page) => {
    await eventually(() => chosen(page), "10");
    await row(page, 12).click();
    expect(new URL(page.url()).hash).toBe("#test=places%20an%20order&event=12");
    await page.goto(`${url}#test=gone`);
    await shows(page.locator(".notice"), "The link names a test that is not in this run: gone");
  }));

test("works by keyboard, in light and dark", () =>
  visit(url, async (page, browser) => {
    const press = (key) => page.keyboard.press(key);
    for (const [key, seq] of [
      ["j", "2"],
      ["ArrowDown", "4"],
      ["k", "2"],
      ["e", "14"],
    ]) {
      await press(key);
      await eventually(() => chosen(page), seq);
    }
    await press("ArrowLeft");
    await shows(page.locator(".details"));
    await press("l");
    await shows(page.locator(".lines"));
    await press("J");
    await shows(page.locator(".verdict a"), "places an order");
    await press("f");
    await shows(page.locator(".origin"), "Never ended: GET app/export");

    await press("/");
    await page.keyboard.type("1350 slow");
    await shows(page.locator(".tree .name"), "signs up", "places an order");
    await press("Enter");
    await shows(page.locator("h1"), "places an order");

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    expect(await background()).toBe("rgb(255, 255, 255)");
    // Firefox can't be told of a change in the system's colours.
    await (browser === "firefox" ? press("t") : page.emulateMedia({ colorScheme: "dark" }));
    await eventually(background, "rgb(22, 24, 30)");
    await press("t");
    await eventually(background, "rgb(255, 255, 255)");

    await press("?");
    const licences = await page.locator("dialog pre").textContent();
    for (const name of ["preact", "@rrweb/replay", "@xterm/xterm", "Permission is hereby granted"])
      expect(licences).toContain(name);
  }));

test("says what was cut, and still highlights a path in a body that was", () => {
  const events = [
    http("http://app/big", text('{"id":12345678901234567890,"items":[{"name":"a"},{"na', true)),
    check(1, ["body", "items", "0", "name"], '"a"'),
    check(1, ["body", "items", "900"], "1"),
    sql("select 1", [{ n: 1 }], { rowCount: 100_000 }),
    ...Array.from({ length: 1996 }, () => check(4, ["0", "n"], "1")),
  ];
  return visit(`${write(runOf([testOf("loop", events)]))}#test=loop&event=2`, async (page) => {
    await shows(page.locator(".mark.chosen"), '"name": "a"');
    await row(page, 4).click();
    await shows(
      page.locator(".rows .notice, .details .note, .more"),
      "Cut at 2,000 events: after those, only failures were recorded.",
      "What was recorded has no items[900].",
      "Cut after 53 characters. The test got the whole value.",
      "1,988 more passed assertions",
      "Cut after 1 of 100,000 rows. The test got them all.",
    );
    expect(await page.locator(".rows").innerText()).toContain("12345678901234567890");
  });
});

test("a run that ended early never reads as passed", async () => {
  const error = {
    message: 'service "app" was not ready',
    location: null,
    details: ["refused"],
    help: "listen",
  };
  await visit(write(runOf([testOf("one")], { exitCode: 130 })), (page) =>
    shows(page.locator("h1"), "Interrupted"),
  );
  await visit(write(runOf([], { exitCode: 2, error })), (page) =>
    shows(page.locator(".failure"), 'service "app" was not ready refused help: listen'),
  );
});

test("of 1,000 tests, only the one that is open is decoded", () => {
  const tests = Array.from({ length: 1000 }, (_, index) =>
    testOf(`test ${index}`, [http(`http://app/${index}`, text({ only: `payload-${index}` }))], {
      parent: index % 10 ? `test ${index - 1}` : null,
      error: index === 709 ? { message: "no", seq: 1 } : null,
    }),
  );
  const countDecoding = () => {
    window.decoded = 0;
    window.DecompressionStream = class extends DecompressionStream {
      constructor(format) {
        super(format);
        window.decoded++;
      }
    };
  };
  const body = async (page) => {
    await shows(page.locator(".string"), '"payload-709"');
    expect(await page.locator(".tree a").count()).toBe(1000);
    expect(await page.evaluate("decoded")).toBe(2);
    expect(await page.content()).not.toContain("payload-3");
    await page.getByRole("searchbox").fill("test 999");
    await page.keyboard.press("Enter");
    await shows(page.locator("h1"), "test 999");
    expect(await page.evaluate("decoded")).toBe(3);
  };
  return visit(write(runOf(tests)), body, { before: (page) => page.addInitScript(countDecoding) });
});
