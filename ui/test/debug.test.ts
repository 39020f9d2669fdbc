import { expect, test } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { connect } from "node:net";
import { attach, debug, FILES, lineOf, SUITE, until } from "./debugging";
import { eventually, forkspec, projects, shows, viewer } from "./viewer";

const { browser } = await viewer();
const root = projects()(FILES);

const API_KEY = "k3y-0f-the-debugged-suite";
/** Longer than each limit in the suite. */
const LONG_STOP_MS = 1700;

async function openPage(run) {
  const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"] });
  const page = await context.newPage();
  page.setDefaultTimeout(60_000);
  await page.goto(await run.says(/^debug page +(http:\S+)$/m));
  return Object.assign(page, { [Symbol.asyncDispose]: () => context.close() });
}

/** Clicks the picture, at a point of the fork's page. */
async function click(page, { x, y }, offset = 5) {
  const screen = page.getByLabel("The test's page");
  const scale = (await screen.boundingBox()).width / 1280;
  await screen.click({ position: { x: (x + offset) * scale, y: (y + offset) * scale } });
}

async function pick(page, box, offset) {
  const picked = page.getByRole("region", { name: "Locators" }).locator("code");
  const before = await picked.count();
  await page.getByRole("button", { name: "Pick locator" }).click();
  await click(page, box, offset);
  await picked.nth(before).waitFor();
  return picked.first().textContent();
}

/** What comes back for `text` before the other end hangs up or has echoed it. */
function exchange(port, text, delay = 0) {
  const socket = connect(port, "127.0.0.1", () => setTimeout(() => socket.write(text), delay));
  return new Promise((resolve) => {
    socket.on("data", (data) => resolve(String(data))).on("error", () => {});
    socket.on("close", () => resolve(""));
  }).finally(() => socket.destroy());
}

async function checkGuards(run) {
  const { port, pathname } = new URL(await run.says(/^debug page +(\S+)$/m));
  const status = async (path, headers) =>
    (await exchange(port, `GET ${path} HTTP/1.1\r\n${headers}\r\n\r\n`)).split(" ")[1];
  const socket = "Upgrade: websocket\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nHost: localhost";
  expect([
    await status(pathname, "Host: localhost"),
    await status("/", "Host: localhost"),
    await status(pathname, "Host: shop.test"),
    await status(`${pathname}view`, socket),
    await status("/view", socket),
    await status(`${pathname}services/app`, `${socket}\r\nOrigin: http://shop.test`),
  ]).toEqual(["200", "403", "403", "101", "403", "403"]);

  const raw = await run.says(/^app:5678 +127\.0\.0\.1:(\d+)$/m);
  const request = "POST / HTTP/1.1\r\n\r\n";
  const answers = [exchange(raw, "JDWP-Handshake"), exchange(raw, request), exchange(raw, request, 700)];
  expect(await Promise.all(answers)).toEqual(["JDWP-Handshake", "", ""]);
  const echo = (uid) => {
    const script = `exec 3<>/dev/tcp/127.0.0.1/${raw}; echo hello >&3; head -n 1 <&3`;
    return Bun.spawnSync(["setpriv", `--reuid=${uid}`, "bash", "-c", script], { cwd: "/" }).stdout.toString();
  };
  expect([echo(0), echo(65534)]).toEqual(["hello\n", ""]);
  const listeners = Bun.spawnSync(["ss", "-Hltn", `sport = :${port} or sport = :${raw}`]).stdout.toString();
  expect(listeners.match(/\S+(?=:\d+ )/g)).toEqual(["127.0.0.1", "127.0.0.1"]);
}

test("a person works in the page at each stop, and in a service's debugger", async () => {
  const flags = ["--inspect-service", "app", "--forward", "app:5678", "--env", "API_KEY"];
  await using run = debug(root, ["pays", ...flags], { API_KEY });
  await using page = await openPage(run);
  const status = page.getByRole("status");
  await shows(status, "Stopped before the test");
  await eventually(() => page.getByLabel("Address").inputValue(), "http://app/");
  await checkGuards(run);

  await page.getByRole("button", { name: "Resume" }).click();
  await run.says(
    new RegExp(`Stopped at page.pause\\(\\) \\(forkspec/index.ts:${lineOf("const pausing")}\\)`),
  );
  const stoodStill = Bun.sleep(LONG_STOP_MS);
  const [name, size, pay, frame, total] = JSON.parse(await run.says(/^(\[\{"x".*)$/m));
  expect([await pick(page, pay), await pick(page, frame, 25), await pick(page, total)]).toEqual([
    "page.getByRole('button', { name: 'Pay' })",
    "page.locator('iframe[title=\"Card\"]').contentFrame().getByRole('textbox', { name: 'Number' })",
    "page.getByTestId('total')",
  ]);
  await page.getByRole("button", { name: "Copy" }).first().click();
  await eventually(() => page.evaluate("navigator.clipboard.readText()"), "page.getByTestId('total')");

  await click(page, name);
  await page.keyboard.type("Adx");
  await page.keyboard.press("Backspace");
  await page.keyboard.insertText("å");
  await click(page, size);
  await page.getByRole("button", { name: "Large" }).click();
  await stoodStill;
  await click(page, pay);
  await shows(page.getByRole("alertdialog").locator("p"), "Pay <b>now</b>?");
  await page.getByRole("button", { name: "OK" }).click();
  await page.getByRole("alertdialog").waitFor({ state: "hidden" });
  const picture = () => page.locator(".screen img").getAttribute("src");
  // Below the fold the page is blank, and so its picture is small.
  const whole = (await picture()).length;
  await page.getByLabel("The test's page").hover();
  await page.mouse.wheel(0, 2000);
  await until(async () => (await picture()).length < whole * 0.8);

  const node = await attach(await run.says(/^app +(ws:\S+)$/m));
  await node.send("Debugger.setBreakpointByUrl", { url: "file:///app/server.js", lineNumber: 3 });
  run.enter();
  expect(await run.says(/^found (.*)$/m)).toBe("Adå,Large true [secret:API_KEY]");
  const stop = await node.nextStop();
  expect([stop.source, stop.line, await stop.evaluate("answer")]).toEqual([
    "file:///app/server.js",
    4,
    "paid",
  ]);
  await shows(status, "A debugger has stopped app");
  await Bun.sleep(LONG_STOP_MS);
  await node.send("Debugger.resume");

  await run.says(new RegExp(`Stopped at the failure \\(forkspec/index.ts:${lineOf("timeout: 100 }")}\\)`));
  await shows(
    page.locator(".failure"),
    `expected getByRole('status') to have the text "<i>[secret:API_KEY]", but after 100 ms it was "paid"`,
  );
  await page.getByLabel("Address").fill("app/other");
  await page.keyboard.press("Enter");
  await eventually(() => page.getByLabel("Address").inputValue(), "http://app/other");
  await page.getByRole("button", { name: "End" }).click();
  expect(await run.exited).toBe(1);
  await shows(status, "Failed");
  expect(run.output()).not.toContain(API_KEY);
}, 300_000);

test("a debugger stops in the test's own lines, while the page stays live", async () => {
  await using run = debug(root, ["steps", "--inspect"]);
  await using page = await openPage(run);
  const bun = await attach(await run.says(/^the test +(ws:\S+)$/m));
  const source = `file://${root}/forkspec/index.ts`;
  expect(await bun.breakAt(source, lineOf("if (title)"))).toBe(SUITE);
  run.enter();
  const stop = await bun.nextStop();
  const stoodStill = Bun.sleep(LONG_STOP_MS);
  expect(stop).toMatchObject({ source, line: lineOf("debugger;"), column: 2 });
  expect(await stop.evaluate("title.unwrap()")).toBe("Order");
  await shows(page.getByRole("status"), "A debugger has stopped the test");
  expect(await pick(page, { x: 20, y: 30 })).toBe("page.getByRole('heading', { name: 'Order' })");
  await stoodStill;

  const after = async (command) => bun.send(`Debugger.${command}`).then(bun.nextStop);
  expect(await after("resume")).toMatchObject({ source, line: lineOf("if (title)") });
  let inner = await after("stepInto");
  for (let steps = 0; inner.source === source && steps < 4; steps++) inner = await after("stepInto");
  expect(inner.source).toBe(`file://${root}/forkspec/describe.ts`);
  const column = SUITE.split("\n")[lineOf("if (title)") - 1].indexOf("const after");
  expect(await after("stepOut")).toMatchObject({ source, line: lineOf("if (title)"), column });
  expect(await after("stepOver")).toMatchObject({ source, line: lineOf('evaluate("pay()")') });
  expect(await after("stepOver")).toMatchObject({ source, line: lineOf("await answered") });
  bun.close();
  expect(await run.says(/(passed|the failure)/)).toBe("passed");
  expect(await run.exited).toBe(0);
}, 300_000);

test("what can't be debugged is named, and no debug run is a verdict", async () => {
  const refusal = (...args) => {
    const { exitCode, stderr } = forkspec(root, "debug", ...args);
    expect(exitCode).toBe(2);
    return stderr;
  };
  expect(refusal("pay")).toMatch(/there is no test "pay"\s+help: did you mean "pays"/);
  expect(refusal("grandchild")).toMatch(/test "has no page" failed.*"grandchild" depends on it/s);
  expect(refusal("pays", "--forward", "app")).toContain("give a service and a port");
  {
    await using run = debug(root, ["has no page", "--run"]);
    await run.says(/Stopped at the failure.*\nThe test has no page/);
    await using page = await openPage(run);
    await page.getByText("The test has no page open").waitFor();
    await run[Symbol.asyncDispose]();
    expect(await run.exited).toBe(130);
  }
  expect(existsSync(`${root}/.forkspec`) ? readdirSync(`${root}/.forkspec`) : []).toEqual([]);

  // The parent's pause returns at once, and its state has none of what was typed above.
  const read = `(await ctx.browser()).locator("input").inputValue().then((name) => "name: " + name)`;
  expect(forkspec(root, "eval", "--after", "opens", read)).toMatchObject({ exitCode: 0, stdout: "name:" });
}, 300_000);
