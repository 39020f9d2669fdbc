/** Starts the Chromium of the harness's image. */

import { createHash, X509Certificate } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import type { Browser, Page } from "playwright-core";
import { debugging } from "../../core/debugging";
import { CHROMIUM } from "../../core/reads/calls";
import { askRunner } from "../../core/runner";

const CA = "/etc/forkspec/ca.pem";
const RENDERER = "/.forkspec/renderer.sh";

/**
 * Every process is dumped and restored with each fork. Pages keep their own, to crash alone. With
 * the network service in one of its own, the Redmine tree takes a tenth longer or more.
 */
const FEW_PROCESSES = [
  "--no-zygote",
  "--disable-site-isolation-trials",
  "--disable-gpu",
  "--in-process-gpu",
  // This replaces Playwright's list, so it repeats the feature that its screenshots use.
  // A page that keeps its main frame when it navigates also keeps its coverage.
  "--enable-features=NetworkServiceInProcess2,CDPScreenshotNewSurface,RenderDocument:level/subframe",
];

/** Each unknown name is reported to the user, so only what a page really loads is looked up. */
const NO_LOOKUPS = [
  "--no-proxy-server",
  "--disable-domain-reliability",
  "--blink-settings=dnsPrefetchingEnabled=false",
];

let running: Promise<Browser> | undefined;

/** The one that all sessions share. Another is started if it has crashed. */
export function sharedChromium(): Promise<Browser> {
  const forget = (): void => {
    running = undefined;
  };
  if (!running) {
    running = launch();
    running.then((chromium) => chromium.on("disconnected", forget), forget);
  }
  return running;
}

/** As `sharedChromium`, but it starts none. */
export async function runningChromium(): Promise<Browser | undefined> {
  return running?.catch(() => undefined);
}

async function launch(): Promise<Browser> {
  if (!existsSync(CHROMIUM)) throw new Error(`Chromium is missing: there is no ${CHROMIUM}`);
  const { chromium } = await import("playwright-core");
  const port = debugging.chromiumPort ? [`--remote-debugging-port=${debugging.chromiumPort}`] : [];
  const browser = await chromium.launch({
    executablePath: CHROMIUM,
    args: [...FEW_PROCESSES, ...NO_LOOKUPS, ...trustedKey(), ...(await secureOrigins()), ...port],
    // The variables named with --env are the suite's, not the browser's.
    // Without TZ it watches the zone's folder in the cache, which CRIU can't dump on an overlay.
    env: { HOME: tmpdir(), TMPDIR: tmpdir(), LANG: "C.UTF-8", TZ: "UTC" },
    handleSIGHUP: false,
    handleSIGINT: false,
    handleSIGTERM: false,
    timeout: 60_000,
  });
  return browser.on("context", (context) => context.on("page", replacePause));
}

/** Playwright's own would look for its inspector's window, and change the session's time limits. */
function replacePause(page: Page): void {
  page.pause = async () => debugging.pause?.(page);
}

/**
 * A service's own `http://app:3000` stands for a developer's localhost, so its pages are secure
 * contexts. The headless shell hands this switch on to no other process. Pages get it from a script.
 */
async function secureOrigins(): Promise<string[]> {
  const { origins } = await askRunner({ type: "origins" });
  if (origins.length === 0) return [];
  const secure = `--unsafely-treat-insecure-origin-as-secure=${origins.join(",")}`;
  writeFileSync(RENDERER, `exec "$@" '${secure}'\n`);
  return [secure, `--renderer-cmd-prefix=/bin/sh ${RENDERER}`];
}

/** Chromium accepts a chain that holds this key, and checks all others as usual. */
function trustedKey(): string[] {
  if (!existsSync(CA)) return [];
  const key = new X509Certificate(readFileSync(CA)).publicKey.export({ type: "spki", format: "der" });
  return [`--ignore-certificate-errors-spki-list=${createHash("sha256").update(key).digest("base64")}`];
}
