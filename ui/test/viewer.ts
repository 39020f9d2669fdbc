/** Makes timelines with the real command, and opens them from disk in Chromium. */

import { afterAll, expect } from "bun:test";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { chromium } from "playwright-core";

const command = resolve(process.env.FORKSPEC ?? join(import.meta.dir, "../../target/debug/forkspec"));

export function forkspec(cwd, ...args) {
  const { exitCode, stdout, stderr } = Bun.spawnSync([command, ...args], { cwd });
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

export async function viewer() {
  const executablePath =
    process.env.CHROMIUM ?? Bun.which("chromium-headless-shell") ?? Bun.which("chromium");
  if (!executablePath) throw new Error("install chromium-headless-shell, or name a Chromium in CHROMIUM");
  const browser = await chromium.launch({ executablePath });
  afterAll(() => browser.close());
  const project = projects();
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
