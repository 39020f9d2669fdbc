/** One browser session: its cookies and storage, its first page, and the pages that it opened. */

import type { BrowserContext, BrowserContextOptions, Dialog, Page } from "playwright-core";
import { noteUrl } from "../../core/reads/calls";
import { TestFiles } from "../../core/timeline/attachments";
import { oblige, outsideJobs } from "../../core/timeline/job";
import { everyPassword, Passwords } from "../../core/timeline/passwords";
import { type ScriptWatcher, watchScripts } from "../coverage/scripts";
import { Assets } from "./assets";
import { sharedChromium } from "./chromium";
import { setDefaultNavigationWait } from "./navigation";
import { installRecorder } from "./recorder";
import { Tab } from "./tab";
import { restoreClassNames, sessionsByContext } from "./target";
import { mendWaitForFunction } from "./waiting-function";

const DEFAULT_TIMEOUT_MS = 5000;

export class Session {
  readonly passwords: Passwords = new Passwords(everyPassword);
  /** The wait of actions and matchers. */
  timeout: number = DEFAULT_TIMEOUT_MS;
  /** The page that `ctx.browser()` stands for, once it is open. */
  main: Tab | undefined;
  /** Some code has Playwright's own objects, and so any test may use the session unseen. */
  isHandedOut = false;
  /** Calls without a result, such as `on`, that were made before the page was open. */
  readonly early: (() => void)[] = [];
  readonly #tabs = new Map<Page, Tab>();
  readonly #assets = new Assets();
  #context: BrowserContext | undefined;
  /** One for each context that it has had. */
  readonly #scripts: ScriptWatcher[] = [];
  #opening: Promise<void> | undefined;
  #pagesOpened = 0;
  #hasOwnTimeout = false;
  #test = new AbortController();
  /** The files of the last test that used this session. */
  #files: TestFiles | null = null;

  constructor(
    readonly name: string,
    readonly options: BrowserContextOptions,
  ) {}

  /** Aborted when the running test ends. */
  get testEnd(): AbortSignal {
    return this.#test.signal;
  }

  open(): Promise<void> {
    // Playwright's events run in the context that started it.
    this.#opening ??= outsideJobs(() => this.#open()).catch((error) => {
      this.#opening = undefined;
      throw error;
    });
    return this.#opening;
  }

  /** A blank page takes the place of one that was closed, or whose crash has failed a test. */
  forgetLostPage(): void {
    const { main } = this;
    if (!main || !(main.crash ? main.crash.reported : main.page.isClosed())) return;
    this.main = undefined;
    this.#opening = undefined;
  }

  setTimeout(milliseconds: number): void {
    this.timeout = milliseconds;
    this.#hasOwnTimeout = true;
    this.#context?.setDefaultTimeout(milliseconds);
    // A narrower setting would win. Playwright takes undefined as none, though its types don't say so.
    this.#context?.setDefaultNavigationTimeout(undefined as never);
    for (const tab of this.#tabs.values()) {
      tab.timeout = undefined;
      tab.page.setDefaultTimeout(undefined as never);
      tab.page.setDefaultNavigationTimeout(undefined as never);
    }
  }

  /** Only a test that uses the session gets its replay. */
  use(): void {
    const files = TestFiles.current;
    if (files === this.#files) return;
    // Those of a `setup` are still listening.
    this.#abortWaits();
    this.#files = files;
    for (const tab of this.#tabs.values()) tab.recordInto(files);
  }

  tab(page: Page): Tab {
    const known = this.#tabs.get(page);
    if (known) return known;
    const name = ++this.#pagesOpened === 1 ? this.name : `${this.name} (${this.#pagesOpened})`;
    const tab = new Tab(page, name, this.#assets, this.passwords, this.#files);
    this.#tabs.set(page, tab);
    page.on("crash", () => this.#crashed(tab, "the page crashed"));
    return tab;
  }

  async endTest(failed: boolean): Promise<void> {
    this.#abortWaits();
    if (this.#files) {
      this.#files = null;
      await Promise.allSettled([...this.#tabs.values()].map((tab) => tab.endTest(failed)));
    }
    // A page goes on running in tests that don't use it.
    const canAnswer = !this.main?.crash && !this.main?.dialog;
    await Promise.allSettled(this.#scripts.map((scripts) => scripts.take(canAnswer)));
    for (const tab of this.#tabs.values()) tab.streams.endTest();
  }

  async settle(): Promise<void> {
    const running = [...this.#tabs.values()].filter((tab) => !tab.crash && !tab.dialog);
    await Promise.all(running.map((tab) => tab.streams.settle()));
  }

  #abortWaits(): void {
    this.#test.abort(new Error("its test has ended"));
    this.#test = new AbortController();
  }

  async #open(): Promise<void> {
    this.#context ??= await this.#newContext();
    const page = await this.#context.newPage();
    restoreClassNames(page);
    mendWaitForFunction(page.mainFrame());
    await this.#scripts.at(-1)?.count(page);
    this.main = this.tab(page);
    for (const call of this.early.splice(0)) call();
  }

  async #newContext(): Promise<BrowserContext> {
    const chromium = await sharedChromium();
    const context = await chromium.newContext(this.options);
    sessionsByContext.set(context, this);
    context.setDefaultTimeout(this.timeout);
    if (!this.#hasOwnTimeout) setDefaultNavigationWait(context);
    const tabOf = (page: Page | null): Tab | undefined => (page ? this.tab(page) : undefined);
    await installRecorder(context, {
      events: (page, lines) => this.tab(page).replay.receive(lines),
      password: (text) => this.passwords.add(text),
    });
    const scripts = watchScripts(context);
    if (scripts) this.#scripts.push(scripts);
    context.on("page", tabOf);
    context.on("request", (request) => noteUrl(request.url()));
    context.on("response", (response) => void this.#assets.keep(response));
    context.on("dialog", (dialog) => this.#dialogOpened(context, dialog));
    context.on("dialogclosed", (dialog) => tabOf(dialog.page())?.setDialog(null));
    // The context's events include a pop-up's first ones, which come before its `page` event.
    context.on("console", (message) => tabOf(message.page())?.noteConsole(message));
    context.on("weberror", (error) => tabOf(error.page())?.noteException(error.error()));
    context.on("close", () => {
      this.#context = undefined;
    });
    chromium.on("disconnected", () => {
      if (this.main) this.#crashed(this.main, "the browser crashed");
    });
    return context;
  }

  /** Playwright closes a dialog that nobody listens for, and this listener must not change that. */
  #dialogOpened(context: BrowserContext, dialog: Dialog): void {
    const page = dialog.page();
    const listeners = (emitter: unknown): number => (emitter as NodeJS.EventEmitter).listenerCount("dialog");
    if (listeners(context) > 1 || (page && listeners(page) > 0)) {
      if (page) this.tab(page).setDialog(dialog);
    } else {
      (dialog.type() === "beforeunload" ? dialog.accept() : dialog.dismiss()).catch(() => {});
    }
  }

  /** The test fails even if it never looks at the page again, or its children would inherit it. */
  #crashed(tab: Tab, what: string): void {
    if (tab.crash) return;
    tab.crash = { what, reported: TestFiles.current !== null };
    outsideJobs(oblige, {
      complaint: `${what} (browser session "${tab.name}")`,
      help: "a crash most often means that memory ran out",
      frames: [],
    });
  }
}
