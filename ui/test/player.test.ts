import { expect, test } from "bun:test";
import { linkTo, recordOf } from "./recording";
import { eventually, frames, shows, viewer } from "./viewer";

const { visit } = await viewer();
const replayed = (page) => page.frameLocator(".viewport iframe");
const button = (page, name) => page.getByRole("button", { name, exact: true });
const row = (page, event) => page.locator(`[data-seq="${event.seq}"]`);
const fills = recordOf("fills").events;

/** One look at the player, so that all is of one moment. */
function playhead(page) {
  return page.locator(".controls").evaluate((controls) => ({
    ms: controls.querySelector("input").valueAsNumber,
    isPlaying: controls.querySelector("button").ariaLabel === "Pause",
  }));
}

async function expectStill(page) {
  const first = await playhead(page);
  await frames(page);
  expect([first.isPlaying, await playhead(page)]).toEqual([false, first]);
  return first.ms;
}

/** Time passes a thousand times slower for the player, so that no part ends by itself. */
const slowly = {
  before: (page) =>
    page.addInitScript(() => {
      const now = performance.now.bind(performance);
      performance.now = () => now() / 1000;
    }),
};

test("a replay and a terminal stop at Pause, Before, After, the slider and another op", () =>
  visit(
    linkTo("saves"),
    async (page) => {
      const [terminal, ...others] = recordOf("saves").events;
      const click = others.find((event) => event.action === "click");
      const play = async () => {
        await page.keyboard.press("Space");
        expect((await playhead(page)).isPlaying).toBe(true);
      };
      for (const [op, screen] of [
        [click, ".viewport iframe"],
        [terminal, ".xterm-rows"],
      ]) {
        await row(page, op).click();
        await page.locator(screen).waitFor();
        const { ms: end } = await playhead(page);
        await play();
        await button(page, "Pause").click();
        expect(await expectStill(page)).toBeLessThan(end);
        // Each Space from here on follows a click in the player.
        await play();
        await button(page, "Before").click();
        expect(await expectStill(page)).toBeCloseTo(op.startMs);
        await play();
        await button(page, "After").click();
        expect(await expectStill(page)).toBe(end);
        await play();
        await page.getByRole("slider").click();
        await expectStill(page);
        await play();
        await page.keyboard.press("j");
        await page.keyboard.press("k");
        expect(await expectStill(page)).toBe(end);
      }
      await page.locator(".xterm-screen").click();
      await play();
    },
    slowly,
  ));

test("an input is dated within the op that made it", async () => {
  const replay = await recordOf("fills").read("replay");
  const events = replay.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
  const typed = events.filter(({ data }) => data.userTriggered && data.text !== "on");
  const ops = typed.map(({ timestamp }) => {
    const ms = timestamp - events[0].data.testStart;
    return fills.find(({ startMs, durationMs }) => ms >= startMs && ms <= startMs + durationMs)?.args[0];
  });
  expect(ops).toEqual(["one", "two", "three four", "five"]);
});

test("Before and After show a fill's own moment, and outline its own field", () =>
  visit(linkTo("fills", fills[0]), async (page) => {
    const state = () =>
      replayed(page)
        .locator("body")
        .evaluate((body) => [
          [...body.querySelectorAll("input:not([type])")].map((input) => input.value).join("|"),
          body.querySelector("[data-forkspec-target]")?.id,
        ]);
    let before = "||from the parent|";
    for (const [after, field] of [
      ["||from the parent|one", "body"],
      ["||two|one", "author"],
      ["three four|three-four|two|one", "title"],
      ["three four|three-four|two|one", "public"],
      ["three four|three-four|two|five", "body"],
    ]) {
      await eventually(state, [after, field]);
      await page.keyboard.press("b");
      await eventually(state, [before, undefined]);
      await page.keyboard.press("j");
      before = after;
    }
  }));

test("a replay, a screenshot and a terminal can be read at full size", () =>
  visit(
    linkTo("saves"),
    async (page) => {
      const width = (selector) =>
        page.locator(selector).evaluate((element) => Math.round(element.getBoundingClientRect().width));
      await eventually(async () => (await width(".viewport iframe")) < 600, true);
      await page.locator(".replay .screen").click();
      await eventually(() => width(".viewport iframe"), 1280);
      await shows(replayed(page).locator("p"), "draft");
      await button(page, "Screenshot").click();
      await eventually(() => width(".stage img"), 1280);
      await page.keyboard.press("Escape");
      await eventually(async () => (await width(".stage img")) < 600, true);

      await page.setViewportSize({ width: 800, height: 600 });
      await button(page, "Full size").click();
      await eventually(() => width(".stage img"), 1280);
      await page.keyboard.press("End");
      const corner = await page.locator(".stage .window").evaluate((pane) => {
        pane.scrollLeft = 1280;
        const { right, bottom } = pane.querySelector("img").getBoundingClientRect();
        return [right <= innerWidth, bottom <= innerHeight];
      });
      expect(corner).toEqual([true, true]);
      await button(page, "Terminal").click();
      const own = await page.locator(".xterm-screen").evaluate((screen) => screen.offsetWidth);
      await eventually(() => width(".xterm-screen"), own);
      await page.keyboard.press("z");
      await shows(page.locator(".stage.full"));
    },
    { viewport: { width: 1280, height: 800 } },
  ));
