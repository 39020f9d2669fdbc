import { expect, test } from "bun:test";
import { eventually, forkspec, projects, shows, viewer } from "./viewer";

const { visit } = await viewer();
const project = projects();

const server = `require("http").createServer((request, response) => {
  if (request.url === "/style.css") return response.setHeader("content-type", "text/css").end("p { color: teal }");
  if (request.url === "/") return response.setHeader("content-type", "text/html").end(
    \`<link rel=stylesheet href=style.css><input><p>draft</p><button onclick="fetch('/save')">Save</button>\`);
  if (request.url === "/save") console.error("Error: the disk is full");
  response.writeHead(request.url === "/save" ? 500 : 200).end('{"notes":[{"title":"old"}]}');
}).listen(80)`;

const suite = `import { defineEnvironment, expect } from "forkspec";
  const image = { type: "registry", reference: "forkspec/node" };
  export const env = defineEnvironment({
    name: "notes",
    services: { web: { image, command: ["node", "-e", ${JSON.stringify(server)}], ports: [80] } },
  });
  const types = env.test("types", async (ctx) => {
    const page = await ctx.browser();
    await page.goto("http://web/");
    await page.locator("input").fill("from the parent");
  });
  const saves = env.test("saves", { dependsOn: types }, async (ctx) => {
    await ctx.terminal("web", "echo on a terminal");
    const page = await ctx.browser();
    await Promise.all([page.waitForResponse("**/save"), page.getByRole("button").click()]);
    await expect(page.locator("p")).toHaveText("draft");
    const { notes } = await (await ctx.fetch("http://web/notes")).json();
    expect(notes[0].title).toBe("new");
  });
  export default env.project([types, saves]);`;

const travels = `import { defineEnvironment } from "forkspec";
  const image = { type: "registry", reference: "forkspec/node" };
  export const env = defineEnvironment({
    name: "travels",
    clock: { start: "2020-01-15T09:00:00Z" },
    services: { web: { image, command: ["node", "-e", ${JSON.stringify(server)}], ports: [80] } },
  });
  export default env.project([env.test("travels", async (ctx) => {
    const page = await ctx.browser();
    await page.goto("http://web/");
    await page.locator("input").fill("at the start");
    await ctx.clock.advance("14d");
    await page.locator("input").fill("later");
    await ctx.clock.set("1999-12-31T12:00Z");
    await page.locator("input").fill("earlier");
    throw new Error("lost in time");
  })]);`;

test("a replay stays in step with the ops across moves of the clock", () => {
  const root = project({ "forkspec/index.ts": travels });
  const { stdout } = forkspec(root, "test", "--html", "run.html");
  expect(stdout).toMatch(
    /The clock was moved\s+2020-01-15 09:.*2020-01-29 09:.*advance\(14d\)\s+2020-01-29 .*1999-12-31/,
  );
  return visit(`file://${root}/run.html`, async (page) => {
    const input = page.frameLocator(".viewport iframe").locator("input");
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
  const root = project({ "forkspec/index.ts": suite });
  expect(forkspec(root, "test", "--html", "run.html")).toMatchObject({ exitCode: 1 });
  return visit(`file://${root}/run.html`, async (page) => {
    await shows(page.locator(".mark-failed"), '"title": "old"');
    await shows(page.locator(".leads dt"), "web logged", "Failed requests", "Console errors");
    await shows(page.locator(".lines .alarming span"), "Error: the disk is full");
    const replayed = page.frameLocator(".viewport iframe");
    await eventually(() => replayed.locator("input").inputValue(), "from the parent");
    await eventually(
      () => replayed.locator("p").evaluate((p) => getComputedStyle(p).color),
      "rgb(0, 128, 128)",
    );
    await page.locator('[data-seq="1"]').click();
    await shows(page.locator(".xterm-rows > div").first(), "on a terminal");
  });
}, 300_000);
