/** Logs which scripts a browser context loaded, and what of them ran, for the runner's next take. */

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { BrowserContext, CDPSession, Page, Request, Response } from "playwright-core";
import { before } from "../../core/intercept";
import { attempt } from "../../core/objects";
import { within } from "../../core/waiting";
import type { Environment } from "../../core/wire";
import { COVERAGE_LOG, COVERAGE_UNWATCHED, ENVIRONMENT_FILE, type ScriptRun } from "../../core/wire";
import { noteFetch, noteScript } from "./fetched";
import { type LoadedScript, log } from "./log";
import { placesOf, TAKE_SHOWN, WATCH_SHOWN } from "./shown";

const FOLDER = dirname(COVERAGE_LOG);
const ANSWER_MS = 2000;

/** Call it before the context has a page. Null if no service has an adapter for scripts. */
export function watchScripts(context: BrowserContext): ScriptWatcher | null {
  if (!existsSync(ENVIRONMENT_FILE)) return null;
  const { services }: Environment = JSON.parse(readFileSync(ENVIRONMENT_FILE, "utf8"));
  mkdirSync(FOLDER, { recursive: true });
  if (services.some(({ coverage }) => coverage.some(({ type }) => type === "node" || type === "browser"))) {
    return new ScriptWatcher(context);
  }
  writeFileSync(COVERAGE_UNWATCHED, "");
  return null;
}

/**
 * Only the main frame of the context's first page is counted exactly, and only while it is the one
 * page: others may share its process, and then reset or end its counts. All else counts whole.
 */
export class ScriptWatcher {
  #page: Page | undefined;
  #session: CDPSession | undefined;
  #pages = 0;
  /** The scripts of the counted document. */
  readonly #live = new Map<string, LoadedScript>();
  /** How often each has been loaded since the last take. */
  readonly #loads = new Map<string, number>();
  #whole: LoadedScript[] = [];
  /** Each excuses one read of its file by the service. */
  readonly #served: LoadedScript[] = [];
  #unknown: string | undefined;

  constructor(context: BrowserContext) {
    context.on("response", (response) => this.#responded(response));
    before(context.request, "fetch", ([target]) =>
      noteFetch(typeof target === "string" ? target : (target as Request).url()),
    );
    context.on("page", () => {
      if (++this.#pages === 1) return;
      this.#session = undefined;
      this.#loseDocument();
    });
  }

  async count(page: Page): Promise<void> {
    if (this.#pages > 1) return;
    const session = await page.context().newCDPSession(page);
    session.on("Page.frameNavigated", ({ frame }) => frame.parentId || this.#loseDocument());
    // Playwright doesn't see what a shared worker loads.
    session.on("Target.targetCreated", () => {
      this.#unknown = "a page started a shared worker, whose scripts can't be seen";
    });
    // Its code may be a part of any script.
    page.on("worker", (worker) => /^https?:/.test(worker.url()) || this.#loseDocument());
    await Promise.all([
      session.send("Page.enable"),
      session.send("Page.addScriptToEvaluateOnNewDocument", { source: WATCH_SHOWN, runImmediately: true }),
      session.send("Target.setDiscoverTargets", { discover: true, filter: [{ type: "shared_worker" }] }),
      session.send("Profiler.enable"),
      session.send("Profiler.startPreciseCoverage", { callCount: true, detailed: true }),
    ]);
    this.#page = page;
    this.#session = session;
  }

  /** `canAnswer` is false while a dialog or a crash holds up the page. */
  async take(canAnswer: boolean): Promise<void> {
    try {
      const shown = await this.#shown(canAnswer);
      const counted = (await this.#counts(canAnswer)).map(async ({ url, functions }) => {
        const source = await this.#live.get(url)?.source;
        return { url, source, functions, whole: source === undefined };
      });
      const lost = this.#whole
        .splice(0)
        .map(async ({ url, source }) => ({ url, source: await source, whole: true }));
      const served = this.#served.splice(0).map(async ({ url, source }) => ({ url, source: await source }));
      const scripts = await Promise.all([...counted, ...lost, ...shown]);
      log({ type: "scripts", scripts, served: await Promise.all(served), why: this.#unknown });
      this.#unknown = undefined;
    } catch (error) {
      log({ type: "unknown", why: `the browser could not report: ${error}` });
    }
  }

  async #shown(canAnswer: boolean): Promise<ScriptRun[]> {
    if (this.#live.size === 0) return [];
    const asked = canAnswer
      ? this.#session
          ?.send("Runtime.evaluate", { expression: TAKE_SHOWN, returnByValue: true })
          .catch(() => {})
      : undefined;
    const texts: string[] | undefined = (await within(ANSWER_MS, Promise.resolve(asked)))?.result.value;
    if (!Array.isArray(texts)) this.#loseDocument();
    const scripts = [...this.#live.values()].map(async (load) => {
      const source = await load.source;
      return { url: load.url, source, shown: source ? placesOf(texts ?? [], source) : [] };
    });
    return (await Promise.all(scripts)).filter(({ shown }) => shown.length > 0);
  }

  async #counts(canAnswer: boolean): Promise<ScriptRun[]> {
    if (this.#live.size === 0) return [];
    const asked = canAnswer ? this.#session?.send("Profiler.takePreciseCoverage").catch(() => {}) : undefined;
    const answer = await within(ANSWER_MS, Promise.resolve(asked));
    if (!answer) this.#loseDocument();
    const counts = answer?.result.filter(({ url }) => this.#live.has(url)) ?? [];
    // A load that V8 doesn't know of was a worker's, or was run through eval.
    for (const [url, loads] of this.#loads) {
      const tops = counts.filter((one) => one.url === url).map((one) => one.functions?.[0]?.ranges[0]);
      const runs = tops.reduce((sum, top) => sum + (top?.startOffset === 0 ? top.count : 0), 0);
      const load = this.#live.get(url);
      if (load && runs < loads) this.#whole.push(load);
    }
    this.#loads.clear();
    return counts;
  }

  #responded(response: Response): void {
    const request = response.request();
    const isScript =
      request.resourceType() === "script" ||
      /(java|ecma)script/.test(response.headers()["content-type"] ?? "");
    const hasNoText =
      (response.status() >= 300 && response.status() !== 304) || response.headers()["content-length"] === "0";
    if (!isScript) noteFetch(response.url());
    if (!isScript || hasNoText) return;
    const load = { url: response.url(), source: keep(response) };
    noteScript(load);
    if (response.status() !== 304) this.#served.push(load);
    if (!this.#session || request.serviceWorker() || !this.#isMainFrame(response)) {
      this.#whole.push(load);
      return;
    }
    // The same URL may have had another text.
    const earlier = this.#live.get(load.url);
    if (earlier) this.#whole.push(earlier, load);
    this.#live.set(load.url, load);
    this.#loads.set(load.url, (this.#loads.get(load.url) ?? 0) + 1);
  }

  #isMainFrame(response: Response): boolean {
    return attempt(() => response.frame() === this.#page?.mainFrame()) ?? false;
  }

  #loseDocument(): void {
    this.#whole.push(...this.#live.values());
    this.#live.clear();
    this.#loads.clear();
  }
}

async function keep(response: Response): Promise<string | undefined> {
  try {
    const body = await within(ANSWER_MS, response.body());
    if (!body?.length) return undefined;
    const path = `${FOLDER}/${Bun.SHA256.hash(body, "hex")}`;
    if (!existsSync(path)) writeFileSync(path, body);
    return path;
  } catch {
    return undefined;
  }
}
