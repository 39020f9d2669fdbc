/** Keeps one of Playwright's browser contexts at the fork's time. sdk/pytest has the same in Python. */

import { readFileSync, writeSync } from "node:fs";
import { dirname } from "node:path";
import type { BrowserContext, Cookie, Frame } from "playwright-core";
import { once } from "../../core/objects";
import type { ForkClock } from "../../core/wire";

const CLOCK = `globalThis[Symbol.for("forkspec.clock")]`;
const ANSWER_MS = 10_000;
const NO_ANSWER = `it doesn't answer. If it opens a dialog, answer that in page.on("dialog")`;
const WATCH_HELP =
  "  help: to have them watched, mention forkspec.clock in the spec or in a module that it imports";
/** A smaller change of the offset is not worth a script. */
const SLACK_MS = 5;
/** In seconds since 1970. A cookie that is set with it is deleted. */
const LONG_AGO = 1;

const pageScript = once(() =>
  readFileSync(`${dirname(process.env.FORKSPEC_SOCKET ?? "")}/page-clock.js`, "utf8"),
);

const idOf = ({ name, domain, path, partitionKey }: Cookie): string =>
  JSON.stringify([name, domain, path, partitionKey]);

export class ContextClock {
  #offset = 0;
  #slept: number;
  #serial = 0;
  /** Cookies as they were before a move, so that those which a service sets after it are left alone. */
  #before: Set<string> | undefined;
  /** Those that a move has deleted, by the fork's clock. A fork of an earlier state has them again. */
  #lapsed: Cookie[] = [];

  constructor(
    private readonly context: BrowserContext,
    slept: number,
  ) {
    this.#slept = slept;
  }

  /** The cookies that it begins with have the time that is left to them already. */
  async begin({ offset }: ForkClock, mayMove: boolean): Promise<void> {
    this.#offset = offset ?? 0;
    if (offset !== null || mayMove) await this.#tellPages(0);
  }

  async beforeMove(): Promise<void> {
    this.#before = new Set((await this.context.cookies()).map((cookie) => JSON.stringify(cookie)));
  }

  async follow({ offset, slept }: ForkClock, isNewFork: boolean): Promise<void> {
    const [shift, sleep, before] = [(offset ?? 0) - this.#offset, slept - this.#slept, this.#before];
    this.#before = undefined;
    if (Math.abs(shift) < SLACK_MS && sleep === 0 && !(isNewFork && this.#lapsed.length > 0)) return;
    [this.#offset, this.#slept] = [offset ?? 0, slept];
    // First, so that no request of a timer's has a cookie that has expired.
    await this.#shiftCookies(shift, before, isNewFork);
    await this.#tellPages(sleep);
  }

  /** The browser keeps them by the host's clock, so they come closer to their end as the fork's moves on. */
  async #shiftCookies(shift: number, before: Set<string> | undefined, isNewFork: boolean): Promise<void> {
    const later = (cookie: Cookie, ms: number): Cookie => ({
      ...cookie,
      expires: cookie.expires + ms / 1000,
    });
    const isOver = ({ expires }: Cookie): boolean => expires * 1000 <= Date.now();
    const all = await this.context.cookies();
    const shifted = all
      .filter((cookie) => cookie.expires > 0 && (before?.has(JSON.stringify(cookie)) ?? true))
      .map((cookie) => later(cookie, -shift));
    const changed = shifted.map((cookie) => (isOver(cookie) ? { ...cookie, expires: LONG_AGO } : cookie));
    if (isNewFork) {
      const present = new Set(all.map(idOf));
      const lapsed = this.#lapsed.splice(0).map((cookie) => later(cookie, -this.#offset));
      changed.push(...lapsed.filter((cookie) => !isOver(cookie) && !present.has(idOf(cookie))));
    }
    this.#lapsed.push(...shifted.filter(isOver).map((cookie) => later(cookie, this.#offset)));
    if (changed.length > 0) await this.context.addCookies(changed);
  }

  async #tellPages(sleep: number): Promise<void> {
    const script = `${pageScript()}\n${CLOCK}.set(${++this.#serial}, ${this.#offset});`;
    const limit = { timeout: ANSWER_MS };
    // Adding a script has no time limit, and would wait for ever behind a dialog.
    await this.#inFrames((frame) =>
      frame
        .locator(":root")
        .first()
        .waitFor({ state: "attached", ...limit }),
    );
    await this.context.addInitScript(script);
    await this.#inFrames(async (frame) => {
      const code = `(() => { ${script} if (${sleep}) ${CLOCK}.sleep(${sleep}); return ${CLOCK}.isLate; })()`;
      const isLate = await frame.locator(":root").first().evaluate(code, null, limit);
      if (sleep === 0) return;
      await frame.waitForFunction(isAwake, null, { polling: 2, ...limit });
      if (isLate)
        writeSync(2, `! forkspec: timers that ${frame.url()} set earlier were not advanced\n${WATCH_HELP}\n`);
    });
  }

  async #inFrames(work: (frame: Frame) => Promise<void>): Promise<void> {
    const inFrame = (frame: Frame): Promise<void> =>
      work(frame).catch((error: Error) => {
        const [why = ""] = error.message.split("\n");
        // The next document gets the init script.
        if (frame.isDetached() || frame.page().isClosed() || why.includes("context was destroyed")) return;
        const reason = error.name === "TimeoutError" ? NO_ANSWER : why;
        throw new Error(`forkspec: the page ${frame.url()} can't be given the fork's time: ${reason}`);
      });
    const frames = this.context.pages().flatMap((page) => page.frames());
    // One with no address has not begun to load, and may never.
    await Promise.all(frames.filter((frame) => frame.url()).map(inFrame));
  }
}

/** It runs in the page. As a function it is compiled once, while the page's policy still allows that. */
function isAwake(): boolean {
  return Reflect.get(globalThis, Symbol.for("forkspec.clock"))?.isAwake() ?? true;
}
