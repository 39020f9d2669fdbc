/** One page of a session, and what the report shows of it. */

import type { ConsoleMessage, Dialog, Page, Request } from "playwright-core";
import type { TestFiles } from "../../core/timeline/attachments";
import { errorMessage } from "../../core/timeline/entry";
import { tellRunner } from "../../core/timeline/for-masking";
import { formatInline } from "../../core/timeline/format";
import type { Passwords } from "../../core/timeline/passwords";
import { shorten } from "../../core/timeline/payload";
import { within } from "../../core/waiting";
import type { Assets } from "./assets";
import { noteCookies, noteHeaders } from "./credentials";
import { askRecorder } from "./recorder";
import { ReplayWriter } from "./replay";
import { readShownText } from "./shown-text";
import { Streams } from "./streams";

/** How long a failed test waits for its screenshot and accessibility tree. */
const EVIDENCE_MS = 5000;
/** How long any test waits for the last events of its replay. */
const LAST_EVENTS_MS = 250;
const LINE_LIMIT = 4096;
const TREE_PIECE = 8192;

export class Tab {
  readonly replay: ReplayWriter;
  readonly streams: Streams;
  /** `reported` says whether it has failed a test. */
  crash: { what: string; reported: boolean } | undefined;
  /** The default wait, where this page has its own. */
  timeout: number | undefined;
  /** The `alert`, `confirm` or `prompt` that holds up the page's scripts. */
  dialog: { text: string; since: number } | null = null;
  #files: TestFiles | null;

  constructor(
    readonly page: Page,
    readonly name: string,
    assets: Assets,
    private readonly passwords: Passwords,
    files: TestFiles | null,
  ) {
    this.#files = files;
    this.replay = new ReplayWriter(name, assets);
    this.replay.recordInto(files);
    this.streams = new Streams(page);
    page.on("close", () => this.replay.stopInlining());
    page.on("request", noteHeaders);
    page.on("response", (response) => {
      if (response.status() < 400) return;
      this.#noteRequest(response.request(), `${response.status()} ${response.statusText()}`.trim());
    });
    page.on("requestfailed", (request) => {
      const reason = request.failure()?.errorText ?? "failed";
      // Every navigation and download aborts some.
      if (reason !== "net::ERR_ABORTED") this.#noteRequest(request, reason);
    });
  }

  setDialog(dialog: Dialog | null): void {
    const text = dialog && `the ${dialog.type()} dialog ${formatInline(dialog.message(), 200)}`;
    this.dialog = text === null ? null : { text, since: performance.now() };
  }

  /** Begins a test's replay with the page as that test found it. */
  recordInto(files: TestFiles | null): void {
    if (this.page.isClosed()) return;
    this.#files = files;
    this.replay.recordInto(files);
    if (!files) return;
    if (this.dialog || this.crash) this.replay.repeatLastState();
    else void askRecorder(this.page, "snapshot");
  }

  noteConsole(message: ConsoleMessage): void {
    if (message.type() !== "error" && message.type() !== "assert") return;
    const { url, lineNumber } = message.location();
    this.#note("console", url ? `${message.text()}\n    at ${url}:${lineNumber + 1}` : message.text());
  }

  noteException(error: Error): void {
    this.#note("console", `Uncaught ${error.stack || errorMessage(error)}`);
  }

  async endTest(failed: boolean): Promise<void> {
    const files = this.#files;
    if (files && !this.page.isClosed()) {
      const cookies = noteCookies(this.page.context());
      const obstacle = this.crash?.what ?? (this.dialog && `${this.dialog.text} is open`);
      if (obstacle) {
        if (failed) files.append("accessibility", this.name, `(the page can't be read: ${obstacle})\n`);
      } else {
        if (failed) await Promise.allSettled([this.#attachScreenshot(files), this.#attachTree(files)]);
        await within(LAST_EVENTS_MS, askRecorder(this.page, "flush"));
      }
      await within(EVIDENCE_MS, cookies);
    }
    this.replay.inlineLateAssets();
    this.replay.recordInto(null);
    this.#files = null;
  }

  async #attachScreenshot(files: TestFiles): Promise<void> {
    const taken = await persist(async (timeout) => {
      const before = await readShownText(this.page);
      const png = await this.page.screenshot({ timeout, caret: "initial" });
      return { png, before, after: await readShownText(this.page) };
    });
    if (!taken) return;
    tellRunner({ type: "shown", name: this.name, texts: [taken.before, taken.after] });
    files.append("screenshot", this.name, taken.png, () => null);
  }

  async #attachTree(files: TestFiles): Promise<void> {
    const read = await persist((timeout) => this.page.ariaSnapshot({ timeout }));
    const tree = read ?? "(the page can't be read: it did not answer)";
    const text = `${this.passwords.hideInTree(tree) || "(the page is empty)"}\n`;
    for (let start = 0; start < text.length; ) {
      // A piece must not end between the halves of a surrogate pair.
      const end = start + TREE_PIECE + ((text.codePointAt(start + TREE_PIECE - 1) ?? 0) > 0xffff ? 1 : 0);
      files.append("accessibility", this.name, text.slice(start, end), (notice) => `\n(${notice})\n`);
      start = end;
    }
  }

  #noteRequest(request: Request, outcome: string): void {
    this.#note("requests", `${request.method()} ${shorten(request.url(), 2048)}: ${outcome}`);
  }

  /** Written at once, since a test that runs out of time gets no last word. */
  #note(kind: "console" | "requests", text: string): void {
    this.#files?.append(kind, this.name, `${shorten(text, LINE_LIMIT)}\n`);
  }
}

/** A test often fails in the middle of a navigation, which cuts the first tries short. */
async function persist<T>(read: (timeout: number) => Promise<T>): Promise<T | undefined> {
  const deadline = performance.now() + EVIDENCE_MS;
  for (
    let left = EVIDENCE_MS, tries = 0;
    left > 0 && tries < 5;
    left = deadline - performance.now(), tries++
  ) {
    try {
      return await within(left, read(left));
    } catch {
      await Bun.sleep(100);
    }
  }
  return undefined;
}
