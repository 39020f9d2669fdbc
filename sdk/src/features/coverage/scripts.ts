/** Logs which scripts a browser context loaded, and what of them ran, for the runner's next take. */

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { BrowserContext, CDPSession, Page, Request, Response } from "playwright-core";
import { before } from "../../core/intercept";
import { attempt } from "../../core/objects";
import { within } from "../../core/waiting";
import type { Environment } from "../../core/wire";
import { COVERAGE_LOG, COVERAGE_UNWATCHED, ENVIRONMENT_FILE, type ScriptRun } from "../../core/wire";
import { Deliveries } from "./deliveries";
import { markDocument, type PageDocument } from "./documents";
import { noteFetch, noteScript } from "./fetched";
import { watchIntegrity } from "./integrity";
import { ANSWER_MS, type LoadedScript, log } from "./log";
import { placesOf, TELL_SHOWN, WATCH_SHOWN } from "./shown";

/** Call it before the context has a page. Null if no service has an adapter for scripts. */
export function watchScripts(context: BrowserContext): ScriptWatcher | null {
  if (!existsSync(ENVIRONMENT_FILE)) return null;
  const { services }: Environment = JSON.parse(readFileSync(ENVIRONMENT_FILE, "utf8"));
  mkdirSync(dirname(COVERAGE_LOG), { recursive: true });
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
  /** Those that the page has had since the last take. The last is its present one. */
  #documents: PageDocument[] = [];
  #shown: string[] = [];
  #whole: LoadedScript[] = [];
  readonly #deliveries = new Deliveries();
  #unknown: string | undefined;

  constructor(context: BrowserContext) {
    context.on("response", (response) => this.#responded(response));
    before(context.request, "fetch", ([target]) =>
      noteFetch(typeof target === "string" ? target : (target as Request).url()),
    );
    context.on("page", () => {
      if (++this.#pages === 1) return;
      this.#session = undefined;
      this.#loseDocuments();
    });
  }

  async count(page: Page): Promise<void> {
    if (this.#pages > 1) return;
    const session = await page.context().newCDPSession(page);
    session.on("Page.frameNavigated", ({ frame }) => frame.parentId || this.#beginDocument(session));
    session.on(
      "Runtime.bindingCalled",
      ({ name, payload }) => name === TELL_SHOWN && this.#shown.push(payload),
    );
    // Playwright doesn't see what a shared worker loads.
    session.on("Target.targetCreated", () => {
      this.#unknown = "a page started a shared worker, whose scripts can't be seen";
    });
    // Its code may be a part of any script.
    page.on("worker", (worker) => /^https?:/.test(worker.url()) || this.#loseDocuments());
    await Promise.all([
      session.send("Page.enable"),
      session.send("Runtime.enable"),
      session.send("Runtime.addBinding", { name: TELL_SHOWN }),
      session.send("Page.addScriptToEvaluateOnNewDocument", { source: WATCH_SHOWN, runImmediately: true }),
      watchIntegrity(session),
      session.send("Target.setDiscoverTargets", { discover: true, filter: [{ type: "shared_worker" }] }),
      session.send("Profiler.enable"),
      session.send("Profiler.startPreciseCoverage", { callCount: true, detailed: true }),
    ]);
    this.#page = page;
    this.#session = session;
    this.#beginDocument(session);
  }

  /** `canAnswer` is false while a dialog or a crash holds up the page. */
  async take(canAnswer: boolean): Promise<void> {
    try {
      const counted = await this.#counted(canAnswer);
      const lost = this.#whole
        .splice(0)
        .map(async ({ url, source }) => ({ url, source: await source, whole: true }));
      const delivered = this.#deliveries.take();
      const scripts = [...counted, ...(await Promise.all(lost))];
      log({ type: "scripts", scripts, ...(await delivered), why: this.#unknown });
      this.#unknown = undefined;
    } catch (error) {
      log({ type: "unknown", why: `the browser could not report: ${error}` });
    }
  }

  #beginDocument(session: CDPSession): void {
    const document: PageDocument = { scripts: [], loads: [] };
    this.#documents.push(document);
    this.#mark(document, session);
  }

  #mark(document: PageDocument, session: CDPSession): void {
    document.mark = undefined;
    markDocument(session, (mark) => {
      if (this.#documents.at(-1) === document) document.mark = mark;
    });
  }

  async #counted(canAnswer: boolean): Promise<ScriptRun[]> {
    if (this.#documents.every(({ scripts }) => scripts.length === 0)) return [];
    const session = canAnswer ? this.#session : undefined;
    const documents = [...this.#documents];
    const present = documents.at(-1);
    const asked = session?.send("Profiler.takePreciseCoverage").catch(() => {});
    const counts = (await within(ANSWER_MS, Promise.resolve(asked)))?.result;
    if (!session || !counts || !present) {
      this.#loseDocuments();
      return [];
    }
    const isKept = (one: PageDocument): boolean =>
      one === this.#documents.at(-1) || counts.some(({ url }) => url === one.mark);
    // The page may have moved on meanwhile, and what it ran since is the next take's.
    this.#documents.splice(0, documents.length - 1);
    this.#whole.push(...documents.flatMap((one) => (isKept(one) ? [] : one.scripts)));
    const kept = documents.filter(isKept);
    const loads = kept.flatMap((one) => one.loads.splice(0));
    const texts = this.#shown.splice(0);
    this.#mark(present, session);

    const byUrl = Map.groupBy(
      kept.flatMap((one) => one.scripts),
      ({ url }) => url,
    );
    const runs = [...byUrl].map(async ([url, scripts]): Promise<ScriptRun[]> => {
      const sources = [...new Set(await Promise.all(scripts.map(({ source }) => source)))];
      const own = counts.filter((one) => one.url === url);
      const tops = own.map(({ functions }) => functions[0]?.ranges[0]);
      const starts = tops.reduce((sum, top) => sum + (top?.startOffset === 0 ? top.count : 0), 0);
      // A load that V8 doesn't know of was a worker's, or was run through eval.
      const isMissed = starts < loads.filter((loaded) => loaded === url).length;
      const [source] = sources;
      if (source === undefined || sources.length > 1)
        return sources.map((source) => ({ url, source, whole: true }));
      const shown = placesOf(texts, source);
      return [
        ...own.map(({ functions }) => ({ url, source, functions })),
        ...(isMissed || shown.length > 0 ? [{ url, source, shown, whole: isMissed }] : []),
      ];
    });
    return (await Promise.all(runs)).flat();
  }

  #responded(response: Response): void {
    const request = response.request();
    const isScript =
      request.resourceType() === "script" ||
      /(java|ecma)script/.test(response.headers()["content-type"] ?? "");
    if (!isScript) noteFetch(response.url());
    const load = isScript && this.#deliveries.note(response);
    if (!load) return;
    noteScript(load, response);
    const document = this.#documents.at(-1);
    if (!this.#session || !document || request.serviceWorker() || !this.#isMainFrame(response)) {
      this.#whole.push(load);
      return;
    }
    document.scripts.push(load);
    document.loads.push(load.url);
  }

  #isMainFrame(response: Response): boolean {
    return attempt(() => response.frame() === this.#page?.mainFrame()) ?? false;
  }

  #loseDocuments(): void {
    for (const { scripts, loads } of this.#documents) {
      this.#whole.push(...scripts.splice(0));
      loads.length = 0;
    }
  }
}
