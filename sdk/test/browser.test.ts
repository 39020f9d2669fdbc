/** The parts that need no Chromium. The rest is tested through real forks, in crates/forkspec. */

import { expect, test } from "bun:test";
import { TestFiles } from "../src/core/timeline/attachments";
import { Passwords } from "../src/core/timeline/passwords";
import { Assets, replaceCssUrls } from "../src/features/browser/assets";
import { functionSource } from "../src/features/browser/function-source";
import { ReplayWriter } from "../src/features/browser/replay";

function load(assets, url, kind, body, headers = {}) {
  const request = { url: () => url, resourceType: () => kind, redirectedFrom: () => null };
  return assets.keep({
    url: () => url,
    ok: () => true,
    request: () => request,
    headers: () => ({ "content-type": "image/png", ...headers }),
    body: async () => Buffer.from(body),
  });
}

/** Puts the file together as the runner does. */
function recorded(replay) {
  let bytes = Buffer.alloc(0);
  const file = {
    sent: 0,
    events: () =>
      bytes
        .toString()
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line)),
  };
  const attach = (_kind, _name, part) => {
    const more =
      part.start === undefined ? Buffer.from(part) : bytes.subarray(part.start, part.start + part.length);
    if (part.start === undefined) file.sent += more.length;
    bytes = Buffer.concat([bytes, more]);
  };
  replay.recordInto(new TestFiles(attach));
  return file;
}

test("a stylesheet is in every snapshot but is sent once, until a file in it changes", async () => {
  const assets = new Assets();
  const replay = new ReplayWriter("default", assets);
  const file = recorded(replay);
  const css = (image) => `é "\\ ${"x".repeat(9000)} url("data:image/png;base64,${btoa(image)}")`;
  const attributes = { rel: "stylesheet", href: "http://app/a.css", title: `é"_cssText":[0]` };
  const visit = () =>
    replay.receive(
      [
        { type: 4, data: {} },
        { type: 2, data: { node: { id: 1, tagName: "link", attributes } } },
      ].map((event) => JSON.stringify(event)),
    );
  await load(assets, "http://app/a.css", "stylesheet", `é "\\ ${"x".repeat(9000)} url(b.png)`);
  await load(assets, "http://app/b.png", "image", "old");
  for (let count = 0; count < 3; count++) visit();
  expect(file.sent).toBeLessThan(10_000);
  await load(assets, "http://app/b.png", "image", "new");
  visit();
  expect(file.events().flatMap(({ data }) => data.node?.attributes ?? [])).toEqual(
    ["old", "old", "old", "new"].map((image) => ({ ...attributes, _cssText: css(image) })),
  );
});

test("files are inlined when they are known, and as changes when they come later", async () => {
  const assets = new Assets();
  const replay = new ReplayWriter("default", assets);
  const file = recorded(replay);
  await load(assets, "http://app/early.png", "image", "early");

  const element = (id, tagName, attributes) => ({ id, tagName, attributes });
  const childNodes = [
    element(2, "img", { src: "http://app/early.png" }),
    element(3, "img", { srcset: "http://app/small.png 1x, http://app/late.png 2x" }),
    element(4, "link", { rel: "stylesheet", href: "http://cdn/css/a.css" }),
    element(5, "img", { src: "http://app/late.png" }),
  ];
  const changed = { source: 0, attributes: [{ id: 5, attributes: { src: "http://app/early.png" } }] };
  const sent = [
    { type: 3, data: { source: 2 } },
    { type: 4, data: {} },
    { type: 2, data: { node: { id: 1, childNodes } } },
    { type: 3, data: changed },
  ];
  replay.receive(sent.map((event) => JSON.stringify(event)));
  expect(file.events().map(({ type }) => type)).toEqual([4, 2, 3]);
  expect(file.events()[1].data.node.childNodes[0].attributes.src).toBe(
    `data:image/png;base64,${btoa("early")}`,
  );

  await load(assets, "http://app/late.png", "image", "late");
  await load(assets, "http://cdn/b.png", "image", "b");
  await load(assets, "http://cdn/css/a.css", "stylesheet", "p { background: url('../b.png') }");
  replay.stopInlining();
  expect(file.events()[3].data.attributes).toEqual([
    { id: 3, attributes: { src: `data:image/png;base64,${btoa("late")}`, srcset: "" } },
    { id: 4, attributes: { _cssText: `p { background: url("data:image/png;base64,${btoa("b")}") }` } },
  ]);
});

test("a file is read again unless its response is the very same", async () => {
  const assets = new Assets();
  const kept = async (body, headers) => {
    await load(assets, "http://app/a.css", "stylesheet", body, headers);
    return assets.get("http://app/a.css");
  };
  expect(await kept("a", { date: "1" })).toBe("a");
  expect(await kept("unread", { date: "1" })).toBe("a");
  expect(await kept("b", { date: "1", etag: "b" })).toBe("b");
  expect(await kept("c", {})).toBe("c");
  expect(await kept("d", {})).toBe("d");
});

test("only real addresses in a stylesheet are replaced", () => {
  const css = `url(a) url( "b c" ) url('d') url(#e) url(data:f) url("g`;
  expect(replaceCssUrls(css, (url) => url.toUpperCase())).toBe(
    `url("A") url("B C") url("D") url(#e) url(data:f) url("g`,
  );
});

test("a password is hidden however Playwright prints it", () => {
  const passwords = new Passwords();
  for (const password of ["plain", `a: "b"`, "two  spaces"]) passwords.add(password);
  expect(passwords.hideInMarkup(`<input value="plain"> plain`)).toBe(`<input value="********"> plain`);
  const lines = [
    `- textbox "A: b": plain`,
    `  - text: "a: \\"b\\""`,
    "- textbox: two spaces",
    `- textbox "Name": plainly`,
  ];
  expect(passwords.hideInTree(lines.join("\n")).split("\n")).toEqual([
    `- textbox "A: b": ********`,
    "  - text: ********",
    "- textbox: ********",
    `- textbox "Name": plainly`,
  ]);
});

test("a function's source is told from an expression that holds one", () => {
  const functions = [
    "x => x",
    "async (a = () => 1, { b }) => a",
    "// why\n(() => 1);",
    "function () {} // why",
    "async function f() {}",
  ];
  const expressions = [
    "(() => 1)()",
    "window.f = () => 1",
    "(a).f = (b) => 1",
    "function () {}()",
    "functions.length",
    "(1)",
    "",
  ];
  expect([...functions, ...expressions].filter(functionSource)).toEqual(functions);
});
