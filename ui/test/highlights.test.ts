import { expect, test } from "bun:test";
import { linkTo, recordOf } from "./recording";
import { inView, shows, viewer } from "./viewer";

const { visit } = await viewer();
const [LAPTOP, SMALL] = [
  { width: 1280, height: 800 },
  { width: 800, height: 600 },
];
const checksOf = (name) => recordOf(name).events.filter((event) => event.sourceSeq);
const chosen = (page) => page.locator(".mark.chosen");

test.each([LAPTOP, SMALL])("a late failure, a link and a diff are in view at %j", (viewport) =>
  visit(
    linkTo("late"),
    async (page) => {
      // These arrive after the timeline, and take some of its room.
      await shows(
        page.locator(".leads dt"),
        "Failed inside",
        "web logged",
        "Failed requests",
        "Console errors",
      );
      const highlightAndRow = page.locator(".mark.chosen, .row[aria-current]");
      await inView(highlightAndRow, /toEqual/, /"price": 128/);
      await page.goto(linkTo("late", checksOf("late")[30]));
      await inView(highlightAndRow, /toBe 7/, /"id": 7/);
      await page.keyboard.press("e");
      await inView(highlightAndRow, /toEqual/, /"price": 128/);

      const changes = page.locator(".diff > .expected, .diff > .actual");
      await page.goto(linkTo("equal"));
      await inView(changes, /total: 1350/, /total: 1305/);
      await page.goto(linkTo("long"));
      await inView(changes, /play rum all/, /play tea all/);
      await inView(chosen(page), /^tea$/);
      await changes.getByRole("button").first().click();
      expect((await changes.first().innerText()).match(/all work/g)).toHaveLength(40);
    },
    { viewport },
  ),
);

test("a failed comparison highlights what differs, and a search what it found", () =>
  visit(linkTo("equal"), async (page) => {
    await shows(chosen(page), '"total": 1305');
    const [item, shell, text, subset] = checksOf("subset");
    for (const [check, ...highlights] of [
      [subset, '"town": "Leeds"', '"paid": false,'],
      [item, '"price": 102'],
      [shell, "0"],
      [text, "two"],
    ]) {
      await page.goto(linkTo("subset", check));
      await shows(chosen(page), ...highlights);
    }

    const [found, absent, unwanted, missed] = checksOf("logs");
    const notFound = "Nothing matches /order \\d+ shipped by sea/. The closest text is highlighted.";
    for (const [check, ...highlights] of [
      [missed, "order 7 shipped by"],
      [found, "job 40 is"],
      [unwanted, "job 70"],
    ]) {
      await page.goto(linkTo("logs", check));
      await shows(chosen(page), ...highlights);
      await inView(chosen(page), /./);
    }
    await page.goto(linkTo("logs", absent));
    await shows(page.locator(".details .note"), 'Nothing matches "panic".', notFound);
    await shows(page.locator(".plain.mark"));
  }));
