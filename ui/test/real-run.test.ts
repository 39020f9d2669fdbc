import { expect, test } from "bun:test";
import { linkTo, web } from "./recording";
import { eventually, forkspec, projects, shows, viewer } from "./viewer";

const { visit } = await viewer();
const project = projects();

const travels = `import { defineEnvironment } from "forkspec";
  export const env = defineEnvironment({
    name: "travels",
    clock: { start: "2020-01-15T09:00:00Z" },
    services: { web: ${web} },
  });
  export default env.project([env.test("travels", async (ctx) => {
    const page = await ctx.browser();
    await page.goto("http://web/");
    await page.locator("#body").fill("at the start");
    await ctx.clock.advance("14d");
    await page.locator("#body").fill("later");
    await ctx.clock.set("1999-12-31T12:00Z");
    await page.locator("#body").fill("earlier");
    throw new Error("lost in time");
  })]);`;

test("a replay stays in step with the ops across moves of the clock", () => {
  const root = project({ "forkspec/index.ts": travels });
  const { stdout } = forkspec(root, "test", "--html", "run.html");
  expect(stdout).toMatch(
    /The clock was moved\s+2020-01-15 09:.*2020-01-29 09:.*advance\(14d\)\s+2020-01-29 .*1999-12-31/,
  );
  return visit(`file://${root}/run.html`, async (page) => {
    const input = page.frameLocator(".viewport iframe").locator("#body");
    for (const text of ["earlier", "at the start", "later"]) {
      await page.locator("[data-seq]", { hasText: `"${text}"` }).click();
      await eventually(() => input.inputValue(), text);
    }
    await page.locator("[data-seq]", { hasText: /set.*2020-01-29 09:.. → 1999-12-31 12:00/ }).click();
    await shows(page.locator(".details dd", { hasText: /^1999/ }), "1999-12-31 12:00:00 UTC");
    expect(Number(await page.getByRole("slider").getAttribute("max"))).toBeLessThan(300_000);
  });
}, 300_000);

test("a real failure shows its cause, and the page that the parent left", () => {
  return visit(linkTo("saves"), async (page) => {
    await shows(page.locator(".mark-failed"), '"title": "old"');
    await shows(
      page.locator(".leads dt"),
      "Failed inside",
      "web logged",
      "Failed requests",
      "Console errors",
    );
    await shows(page.locator(".lines .alarming span"), "Error: the disk is full");
    const replayed = page.frameLocator(".viewport iframe");
    await eventually(() => replayed.locator("#author").inputValue(), "from the parent");
    await eventually(
      () => replayed.locator("p").evaluate((p) => getComputedStyle(p).color),
      "rgb(0, 128, 128)",
    );
    await page.locator('[data-seq="1"]').click();
    await shows(page.locator(".xterm-rows > div").first(), "on a terminal");
  });
}, 300_000);
