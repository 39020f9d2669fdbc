/** One run of a real suite, which the tests of the viewer share. */

import { expect } from "bun:test";
import { forkspec, projects } from "./viewer";

const form = `<link rel=stylesheet href=style.css>
  <input id=title oninput="slug.value = this.value.replaceAll(' ', '-')"> <input id=slug>
  <input id=author> <input id=body>
  <input id=public type=radio name=who> <input id=private type=radio name=who checked>
  <p>draft</p><button onclick="fetch('/save')">Save</button>`;

const order = {
  id: 7,
  buyer: { name: "Ada", town: "Leeds" },
  items: Array.from({ length: 30 }, (_, index) => ({ sku: `tea-${index}`, price: 100 + index })),
  paid: false,
  total: 1305,
};

const server = `for (let job = 0; job < 80; job++) console.log(job === 60 ? "order 7 shipped by air" : "job " + job + " is done");
require("http").createServer((request, response) => {
  if (request.url === "/style.css") return response.setHeader("content-type", "text/css").end("p { color: teal }");
  if (request.url === "/") return response.setHeader("content-type", "text/html").end(${JSON.stringify(form)});
  if (request.url === "/order") return response.end(${JSON.stringify(JSON.stringify(order))});
  if (request.url === "/relay") return fetch("http://web/save?<i>x</i>", { method: "POST", body: "<b>note</b>" }).then(() => response.end());
  if (request.url === "/save") console.error("Error: the disk is full");
  response.writeHead(request.url.startsWith("/save") ? 500 : 200).end('{"notes":[{"title":"old"}]}');
}).listen(80)`;

export const web = JSON.stringify({
  image: { type: "registry", reference: "forkspec/node" },
  command: ["node", "-e", server],
  ports: [80],
});

const reading = `import { expect } from "forkspec";
import { env } from "./environment";

const read = async (ctx, init) => (await ctx.fetch("http://web/order", init)).json();

export const equal = env.test("equal", async (ctx) => {
  const order = await read(ctx);
  const items = Array.from({ length: 30 }, (_, index) => ({ sku: "tea-" + index, price: 100 + index }));
  const buyer = expect.objectContaining({ name: expect.stringMatching(/^(A|B)/) });
  expect(order).toEqual({ id: expect.any(Number), buyer, items, paid: false, total: 1350 });
});

export const subset = env.test("subset", async (ctx) => {
  const order = await read(ctx);
  const shell = await ctx.exec("web", "echo one; echo two; echo three");
  for (const check of [
    () => expect(order.items.find((item) => item.sku === "tea-2")).toEqual({ sku: "tea-2", price: 1 }),
    () => expect(shell).toMatchObject({ exitCode: 3, stderr: expect.any(String) }),
    () => expect(shell.stdout).toBe("one\\n2\\nthree\\n"),
  ]) expect(check).toThrow();
  expect(order).toMatchObject({ id: 7, buyer: { name: "Ada", town: "York" }, paid: true, items: expect.any(Array) });
});

export const logs = env.test("logs", async (ctx) => {
  const log = await ctx.logs("web");
  expect(log).toMatch(/JOB 4\\d is/i);
  expect(log).not.toContain("panic");
  expect(() => expect(log).not.toMatch(/job 7\\d/)).toThrow();
  expect(log).toMatch(/order \\d+ shipped by sea/);
});

export const long = env.test("long", async (ctx) => {
  const words = "all work and no play ".repeat(20);
  const { stdout } = await ctx.exec("web", "printf '" + words + "tea " + words + "'");
  expect(stdout).toBe(words + "rum " + words);
});

export const late = (parent) => env.test("late", { dependsOn: parent }, async (ctx) => {
  const page = await ctx.browser();
  await Promise.all([page.waitForResponse("**/save"), page.getByRole("button").click()]);
  for (let round = 0; round < 40; round++) expect((await read(ctx)).id).toBe(7);
  const order = await read(ctx, { method: "POST", body: JSON.stringify(Array(20).fill("note")) });
  expect(order.items[28]).toEqual({ sku: "tea-28", price: 1 });
});`;

const suite = `import { expect } from "forkspec";
  import { env } from "./environment";
  import { equal, late, logs, long, subset } from "./reading";
  export { env };
  const types = env.test("types", async (ctx) => {
    const page = await ctx.browser();
    await page.goto("http://web/");
    await page.locator("#author").fill("from the parent");
  });
  const saves = env.test("saves", { dependsOn: types }, async (ctx) => {
    await ctx.terminal("web", "echo on a terminal");
    const page = await ctx.browser();
    await Promise.all([page.waitForResponse("**/save"), page.getByRole("button").click()]);
    await expect(page.locator("p")).toHaveText("draft");
    const { notes } = await (await ctx.fetch("http://web/notes")).json();
    expect(notes[0].title).toBe("new");
  });
  const fills = env.test("fills", { dependsOn: types }, async (ctx) => {
    const page = await ctx.browser();
    await page.locator("#body").fill("one");
    await page.locator("#author").fill("two");
    await page.locator("#title").fill("three four");
    await page.locator("#public").check();
    await page.locator("#body").fill("five");
  });
  const relays = env.test("relays", async (ctx) => {
    const { counts } = await ctx.traffic(() => ctx.fetch("http://web/relay"));
    expect(counts.requests).toBe(1);
  });
  export default env.project([types, saves, fills, relays, late(types), equal, subset, logs, long]);`;

const environment = `import { defineEnvironment } from "forkspec";
  export const env = defineEnvironment({ name: "notes", services: { web: ${web} } });`;

const root = projects()({
  "forkspec/index.ts": suite,
  "forkspec/environment.ts": environment,
  "forkspec/reading.ts": reading,
});
expect(forkspec(root, "test", "--html", "run.html", "--json", "run.json")).toMatchObject({ exitCode: 1 });
const { tests } = await Bun.file(`${root}/run.json`).json();

export const timeline = `${root}/run.html`;

export function recordOf(name) {
  const test = tests.find((test) => test.name === name);
  const read = (kind) =>
    Bun.file(`${root}/${test.attachments.find((file) => file.kind === kind).path}`).text();
  return { ...test, read };
}

export function linkTo(name, event) {
  return `file://${timeline}#test=${recordOf(name).id}${event ? `&event=${event.seq}` : ""}`;
}

/** The place in reading.ts that has this code, as a report prints it. */
export function placeOf(code) {
  return `reading.ts:${reading.split("\n").findIndex((line) => line.includes(code)) + 1}`;
}
