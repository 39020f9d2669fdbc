import { afterAll, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { at, attachment, browse, check, http, runOf, sql, testOf, text } from "./records";
import { eventually, shows, viewer } from "./viewer";

const { browser, write, visit } = await viewer();
const lines = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join("");
const replayed = (page) => page.frameLocator(".viewport iframe");
const row = (page, seq) => page.locator(`[data-seq="${seq}"]`);

/** Stands for the application, which a timeline must never reach. */
let connections = 0;
const server = createServer((socket) => {
  connections++;
  socket.destroy();
});
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
afterAll(() => server.close());
const origin = `http://127.0.0.1:${server.address().port}`;

/** A form that a parent left half filled, and that this test finishes. */
async function record() {
  const page = await browser.newPage({ viewport: { width: 800, height: 500 } });
  await page.setContent(`<input id=title><input id=body><p>draft</p>
    <button onclick="document.querySelector('p').textContent = 'saved'">Save</button>`);
  await page.fill("#title", "from the parent");
  const startedAt = Date.now();
  await page.addScriptTag({
    content: readFileSync(new URL("rrweb.umd.min.cjs", import.meta.resolve("rrweb")), "utf8"),
  });
  await page.evaluate("events = []; rrweb.record({ emit: (event) => events.push(event) }), 0");
  const events = [];
  for (const [action, ...args] of [
    ["fill", "#body", "from the child"],
    ["click", "button"],
  ]) {
    await Bun.sleep(20);
    const startMs = Date.now() - startedAt;
    await page[action](...args);
    events.push(browse(action, { startMs, durationMs: Date.now() - startedAt - startMs }));
  }
  const [replay, screenshot] = [lines(await page.evaluate("events")), await page.screenshot()];
  await page.close();
  return { replay, screenshot, events, startedAt, durationMs: Date.now() - startedAt };
}

test("a replay is cut per op, and a failure has the page's evidence", async () => {
  const { replay, screenshot, events, ...times } = await record();
  const files = {
    replay,
    screenshot,
    accessibility: '- button "Save"',
    console: "TypeError: x",
    requests: "POST /save 500",
  };
  const attachments = Object.keys(files).map((kind) => attachment(kind, "default", kind));
  attachments.push(attachment("replay", "default (2)", "gone"));
  const failed = testOf("saves", events, { ...times, attachments, error: { message: "no", seq: 2 } });
  await visit(write(runOf([failed]), files), async (page) => {
    const state = async () => [
      await replayed(page).locator("#title").inputValue(),
      await replayed(page).locator("#body").inputValue(),
      await replayed(page).locator("p").innerText(),
    ];
    await eventually(state, ["from the parent", "from the child", "saved"]);
    await shows(replayed(page).locator("[data-forkspec-target]"), "Save");
    await row(page, 1).click();
    await eventually(state, ["from the parent", "from the child", "draft"]);
    await page.getByRole("button", { name: "Before" }).click();
    await eventually(state, ["from the parent", "", "draft"]);
    await page.getByRole("button", { name: "Play" }).click();
    await page.getByRole("button", { name: "After", pressed: true }).waitFor();
    await eventually(state, ["from the parent", "from the child", "draft"]);

    await shows(
      page.locator(".leads > div"),
      "Failed requests POST /save 500",
      "Console errors TypeError: x",
    );
    await shows(page.locator(".accessibility pre"), '- button "Save"');
    await page.getByRole("button", { name: "Screenshot" }).click();
    await eventually(() => page.locator(".stage img").evaluate((image) => image.naturalWidth), 800);
    await page.getByRole("button", { name: "default (2)" }).click();
    await shows(
      page.locator(".stage .notice"),
      ".forkspec/runs/1/gone was not there when this timeline was made.",
    );
  });
});

test("a terminal plays up to the chosen op, forwards and backwards", () => {
  const cast = lines([
    { version: 2, width: 30, height: 3 },
    [0, "o", "$ "],
    [0.012, "o", "\x1b[32mfirst\x1b[0m"],
    [0.021, "r", "40x4"],
    [0.022, "o", "\r\x1b[K<b>second</b>"],
  ]);
  const typing = {
    kind: "terminal",
    service: "app",
    terminal: "sh",
    action: "type",
    input: "x",
    screen: null,
    exitCode: null,
  };
  const record = runOf([
    testOf("types", [typing, typing], { attachments: [attachment("cast", "sh", "cast")] }),
  ]);
  return visit(
    `${write(record, { cast: `${cast}[0.03, "o", "half a li` })}#test=types&event=2`,
    async (page) => {
      await shows(page.locator(".xterm-rows > div"), "<b>second</b>", "", "", "");
      await page.keyboard.press("k");
      await shows(page.locator(".xterm-rows > div"), "$ first", "", "");
    },
  );
});

test("a replayed page runs no script and fetches nothing", async () => {
  let id = 10;
  const element = (tagName, attributes, content) => {
    const childNodes = content ? [{ type: 3, id: id++, textContent: content }] : [];
    return { type: 2, id: id++, tagName, attributes, childNodes };
  };
  const run = "top.ran = true";
  const elements = () => [
    element("script", {}, run),
    element("script", { src: `${origin}/script.js` }),
    element("img", { src: `${origin}/image.png`, srcset: `${origin}/2.png 2x`, onerror: run }),
    element("iframe", { src: `${origin}/frame` }),
    element("iframe", { srcdoc: `<script>${run}</script>` }),
    element("link", { rel: "stylesheet", href: `${origin}/style.css` }),
    element("link", { rel: "preconnect", href: origin }),
    element("meta", { "http-equiv": "refresh", content: `0; url=${origin}` }),
    element("video", { src: `${origin}/film`, autoplay: "" }),
    element("style", {}, `@import "${origin}/more.css"; body { background: url(${origin}/back.png) }`),
    element("p", {}, "here"),
  ];
  const body = { ...element("body", { onload: run }), id: 3, childNodes: elements() };
  const node = { type: 0, id: 1, childNodes: [{ ...element("html", {}), childNodes: [body] }] };
  const adds = elements().map((added) => ({ parentId: 3, nextId: null, node: { ...added, childNodes: [] } }));
  const replay = lines([
    { type: 4, timestamp: 1001, data: { href: origin, width: 800, height: 500 } },
    { type: 2, timestamp: 1002, data: { node, initialOffset: { top: 0, left: 0 } } },
    { type: 3, timestamp: 1003, data: { source: 0, adds, removes: [], texts: [], attributes: [] } },
    { type: 5, timestamp: 1004, data: { tag: "truncated", payload: "cut here, at the limit of 16 MiB" } },
  ]);
  const more = { startedAt: 1000, attachments: [attachment("replay", "default", "replay")] };
  await visit(
    `${write(runOf([testOf("page", [browse("goto")], more)]), { replay })}#test=page`,
    async (page) => {
      await shows(replayed(page).locator("p"), "here", "");
      await shows(page.locator(".stage .notice"), "This replay is cut at the limit of 16 MiB.");
      expect(await page.locator(".viewport iframe").getAttribute("sandbox")).toBe("allow-same-origin");
      await page.waitForTimeout(500);
      expect([await page.evaluate("window.ran"), connections]).toEqual([undefined, 0]);
    },
  );
  await fetch(origin).catch(() => {});
  expect(connections).toBeGreaterThan(0);
});

test("the application's text stays text", () => {
  const bad = `</script><!--<script>top.ran = true</script><img id=made src=x>\x1b]0;title\x07\u202e`;
  const events = [
    http(bad, text({ [bad]: bad }), {
      requestBody: text(bad),
      requestHeaders: [[bad, bad]],
      error: bad,
      location: at(1, bad),
    }),
    sql(bad, [{ [bad]: bad }], { params: [bad] }),
    {
      kind: "exec",
      service: bad,
      command: bad,
      exitCode: 1,
      stdout: text(bad),
      stderr: text("[".repeat(16_000), true),
    },
    browse(bad, { target: bad, url: "javascript:top.ran = true", value: text(bad) }),
    { kind: bad },
    check(1, ["body", bad], bad, { passed: false, message: bad }),
  ];
  const failed = testOf(bad, events, {
    group: [bad],
    tags: [bad],
    error: { message: bad, expected: bad, actual: `${bad}\n`, stack: `${bad}\n${bad}`, seq: 6 },
    lines: [{ service: bad, atMs: 1, text: bad }],
    unknownHosts: [{ service: bad, hostname: bad }],
    attachments: [attachment("console", bad, "bytes"), attachment("accessibility", bad, "bytes")],
  });
  const bytes = Buffer.concat([Buffer.from([0xff, 0xc3]), Buffer.from(bad)]);
  return visit(write(runOf([failed], { environment: bad }), { bytes }), async (page) => {
    for (const seq of [2, 3, 4, 5]) await row(page, seq).click();
    await eventually(() => page.locator(".details").count(), 5);
    const shown = `</script><!--<script>top.ran = true</script><img id=made src=x>\\x1b]0;title\\x07\\u{202e}`;
    await shows(page.locator("h1, .message, td span"), shown, shown, shown);
    await shows(page.locator(".accessibility pre"), `\ufffd\ufffd${shown}`);
    expect(await page.locator("#app").textContent()).not.toMatch(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/u);
    expect(await page.locator("#made, #app script, a:not([href^='#'])").count()).toBe(0);
    // Even markup that did get in could run nothing.
    await page.evaluate(() =>
      document.body.append(Object.assign(document.createElement("script"), { text: "top.ran = true" })),
    );
    expect(await page.evaluate("window.ran")).toBeUndefined();
  });
});
