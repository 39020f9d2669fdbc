/** Makes timelines with the real command, and opens them from disk in Chromium and in Firefox. */

import { expect } from "bun:test";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { chromium, firefox } from "playwright-core";
import { atEnd } from "./teardown";

// The one folder that Chromium shares with the host.
process.env.TMPDIR = "/tmp";

const command = resolve(process.env.FORKSPEC ?? join(import.meta.dir, "../../target/debug/forkspec"));

export function forkspec(cwd, ...args) {
  const { exitCode, stdout, stderr } = Bun.spawnSync([command, ...args], {
    cwd,
    env: { ...process.env, LC_ALL: "C", NO_COLOR: "1" },
  });
  const clean = (bytes) => bytes.toString().replaceAll(cwd, "PROJECT").trim();
  return { exitCode, stdout: clean(stdout), stderr: clean(stderr) };
}

/** What it makes is removed after the last test. */
export function projects() {
  const all = mkdtempSync(join(tmpdir(), "timeline-"));
  atEnd(() => rmSync(all, { recursive: true }));
  return (files) => {
    const root = mkdtempSync(join(all, "project-"));
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), content);
    }
    return root;
  };
}

const project = projects();

const SUITE = `import { defineEnvironment } from "forkspec";
  const web = { image: { type: "registry", reference: "forkspec/node" }, command: "sleep infinity" };
  export const env = defineEnvironment({ name: "empty", services: { web } });
  export default env.project([env.test("one", () => {})]);`;

/** Not every host has a Chromium, so this is the one that forkspec keeps in its cache. */
function cachedChromium() {
  // Loading any suite installs it.
  expect(forkspec(project({ "forkspec/index.ts": SUITE }), "list")).toMatchObject({ exitCode: 0 });
  const home = process.env.FORKSPEC_HOME || "/var/cache/forkspec";
  const program = "usr/lib/chromium/chromium-headless-shell";
  const [found] = new Bun.Glob(`toolbox/*/harness-????????????????/${program}`).scanSync(home);
  const root = Bun.$.escape(resolve(home, found.slice(0, -program.length)));
  const inside = `mount --bind -o ro "$0" "$0"
    for folder in proc dev tmp; do mount --rbind /$folder "$0/$folder"; done
    HOME=${project({})} exec chroot "$0" /${program} "$@"`;
  const script = join(project({}), "chromium");
  writeFileSync(script, `#!/bin/sh\nexec unshare --mount sh -ec '${inside}' ${root} "$@"\n`, { mode: 0o755 });
  return script;
}

/** It leads to loopback, but a browser treats it as any host on plain HTTP. */
export const PLAIN_HOST = "artifacts.test";

function launchChromium() {
  const executablePath = process.env.CHROMIUM ?? cachedChromium();
  return chromium.launch({ executablePath, args: [`--host-resolver-rules=MAP ${PLAIN_HOST} 127.0.0.1`] });
}

/** A release of Firefox, which Playwright drives by WebDriver BiDi. `scripts/setup` installs it. */
function launchFirefox() {
  return firefox.launch({
    channel: "moz-firefox",
    executablePath: process.env.FIREFOX ?? join(import.meta.dir, "../../target/tools/firefox/bin/firefox"),
    env: { ...process.env, HOME: project({}) },
    firefoxUserPrefs: {
      "network.dns.disabled": true,
      "network.dns.localDomains": PLAIN_HOST,
      "network.proxy.type": 0,
      // Processes that it would start ahead of need only slow the tests down.
      "dom.ipc.processPrelaunch.enabled": false,
    },
  });
}

async function launch(start) {
  const browser = await start();
  atEnd(() => browser.close());
  return browser;
}

let launching = null;

/** All the files of a run share the two browsers. */
export async function viewer() {
  launching ??= Promise.all([launchFirefox, launchChromium].map(launch));
  const browsers = await launching;
  return {
    /** Chromium. */
    browser: browsers[1],
    /** Gives the timeline's address. `files` are attachments, by name. */
    write(record, files = {}) {
      const entries = Object.entries({ ...files, "run.json": JSON.stringify(record) });
      const root = project(
        Object.fromEntries(entries.map(([name, content]) => [`.forkspec/runs/1/${name}`, content])),
      );
      expect(forkspec(root, "report")).toMatchObject({ exitCode: 0 });
      return `file://${root}/.forkspec/runs/1/timeline.html`;
    },
    /** Runs `body` in each browser at once, with the page and the browser's name. Fails if a page throws. */
    async visit(url, body, options = {}) {
      const visits = await Promise.allSettled(
        browsers.map((browser) => visitIn(browser, url, body, options)),
      );
      const failed = visits.find((visit) => visit.status === "rejected");
      if (failed) throw failed.reason;
    },
  };
}

/** By browser. Opening a page takes longer than most tests, so one that a test didn't set up is used again. */
const sparePages = new Map();

async function visitIn(browser, url, body, { before, viewport = { width: 1440, height: 900 }, ...options }) {
  const name = browser.browserType().name();
  const isPlain = !before && Object.keys(options).length === 0;
  const spare = isPlain && sparePages.get(browser);
  const page = spare || (await browser.newPage({ viewport, ...options }));
  const errors = [];
  // Firefox counts what the page's policy blocks among its errors.
  const onError = (error) => {
    const text = error.stack || error.message;
    if (!text.startsWith("Content-Security-Policy:")) errors.push(text);
  };
  page.on("pageerror", onError).setDefaultTimeout(20_000);
  try {
    if (spare) sparePages.delete(browser);
    await before?.(page);
    await (spare ? startOver(page, url, viewport) : page.goto(url));
    await page.locator("main h1").waitFor();
    await body(page, name);
    expect(errors).toEqual([]);
    if (isPlain) sparePages.set(browser, page.off("pageerror", onError));
  } catch (error) {
    console.error(`This failed in ${name}:`);
    throw error;
  } finally {
    if (sparePages.get(browser) !== page) await page.close();
  }
}

async function startOver(page, url, viewport) {
  await Promise.all([page.evaluate("localStorage.clear()"), page.emulateMedia({ colorScheme: "light" })]);
  if (!Bun.deepEquals(page.viewportSize(), viewport)) await page.setViewportSize(viewport);
  if (page.url().split("#")[0] !== url.split("#")[0]) return page.goto(url);
  // Going to another part of the same file would not load it anew.
  await page.evaluate((url) => history.replaceState(null, "", url), url);
  return page.reload();
}

/** Waits until `read` gives `expected`. */
export async function eventually(read, expected) {
  const deadline = Date.now() + 15_000;
  let value = await read();
  while (Date.now() < deadline && !Bun.deepEquals(value, expected)) value = await Bun.sleep(25).then(read);
  expect(value).toEqual(expected);
}

/** Waits until the elements have these texts, whatever their spacing. */
export function shows(locator, ...expected) {
  const read = async () => (await locator.allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim());
  return eventually(read, expected);
}

/** Waits for the page to be drawn a few times. */
export function frames(page) {
  return page.evaluate(async () => {
    for (let frame = 0; frame < 4; frame++) await new Promise(requestAnimationFrame);
  });
}

/** Waits until the elements have such texts, and nothing hides the top or the bottom of any. */
export async function inView(locator, ...patterns) {
  const look = (elements) =>
    elements.map((element) => {
      const { left, top, bottom } = element.getBoundingClientRect();
      const isSeen = [top + 2, bottom - 2].every((y) =>
        element.contains(document.elementFromPoint(left + 12, y)),
      );
      return [element.textContent, isSeen];
    });
  const read = async () => {
    await frames(locator.page());
    const looks = await locator.evaluateAll(look);
    return looks.map(([text, isSeen], index) => (isSeen && patterns[index]?.test(text)) || { text, isSeen });
  };
  await eventually(
    read,
    patterns.map(() => true),
  );
}
