/** Makes timelines with the real command, and opens them from disk in Chromium. */

import { afterAll, expect } from "bun:test";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { chromium } from "playwright-core";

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

/** Call it at the top of a test file: what it makes is removed after that file's tests. */
export function projects() {
  const all = mkdtempSync(join(tmpdir(), "timeline-"));
  afterAll(() => rmSync(all, { recursive: true }));
  return (files) => {
    const root = mkdtempSync(join(all, "project-"));
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), content);
    }
    return root;
  };
}

const SUITE = `import { defineEnvironment } from "forkspec";
  const web = { image: { type: "registry", reference: "forkspec/node" }, command: "sleep infinity" };
  export const env = defineEnvironment({ name: "empty", services: { web } });
  export default env.project([env.test("one", () => {})]);`;

/** Not every host has a Chromium, so this is the one that forkspec keeps in its cache. */
function cachedChromium(project) {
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

export async function viewer() {
  const project = projects();
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? cachedChromium(project) });
  afterAll(() => browser.close());
  return {
    browser,
    /** Gives the timeline's address. `files` are attachments, by name. */
    write(record, files = {}) {
      const entries = Object.entries({ ...files, "run.json": JSON.stringify(record) });
      const root = project(
        Object.fromEntries(entries.map(([name, content]) => [`.forkspec/runs/1/${name}`, content])),
      );
      expect(forkspec(root, "report")).toMatchObject({ exitCode: 0 });
      return `file://${root}/.forkspec/runs/1/timeline.html`;
    },
    /** Fails if the page throws. */
    async visit(url, body, { before, ...options } = {}) {
      const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
      const errors = [];
      page.on("pageerror", (error) => errors.push(error.stack || error.message));
      page.setDefaultTimeout(20_000);
      try {
        await before?.(page);
        await page.goto(url);
        await page.locator("main h1").waitFor();
        await body(page);
        expect(errors).toEqual([]);
      } finally {
        await page.close();
      }
    },
  };
}

/** Waits until `read` gives `expected`. */
export async function eventually(read, expected) {
  const deadline = Date.now() + 15_000;
  while (Date.now() < deadline && !Bun.deepEquals(await read(), expected)) await Bun.sleep(25);
  expect(await read()).toEqual(expected);
}

/** Waits until the elements have these texts, whatever their spacing. */
export function shows(locator, ...expected) {
  const read = async () => (await locator.allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim());
  return eventually(read, expected);
}
