/** Keeps one of Playwright's browser contexts at the fork's time. sdk/pytest has the same in Python. */

import { readFileSync, writeSync } from "node:fs";
import { dirname } from "node:path";
import type { BrowserContext, Cookie, Frame } from "playwright-core";
import { once } from "../../core/objects";
import type { ForkClock } from "../../core/wire";

const CLOCK = `globalThis[Symbol.for("forkspec.clock")]`;
const ANSWER_MS = 10_000;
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
    await this.context.addInitScript(script);
    const frames = this.context.pages().flatMap((page) => page.frames());
    // One with no address has not begun to load, and may never.
    await Promise.all(frames.filter((frame) => frame.url()).map((frame) => tellFrame(frame, script, sleep)));
  }
}

async function tellFrame(frame: Frame, script: string, sleep: number): Promise<void> {
  const code = `(async () => { ${script} if (${sleep}) await ${CLOCK}.sleep(${sleep}); return ${CLOCK}.isLate; })()`;
  try {
    const isLate = await frame.locator(":root").first().evaluate(code, null, { timeout: ANSWER_MS });
    if (!isLate || sleep === 0) return;
    const help = "mention forkspec.clock in the spec, or in a module that it imports, and they are watched";
    writeSync(2, `! forkspec: timers that ${frame.url()} set earlier were not advanced\n  help: ${help}\n`);
  } catch (error) {
    const [why] = String((error as Error).message).split("\n");
    // The next document gets the init script.
    if (frame.isDetached() || frame.page().isClosed() || /context was destroyed/.test(why ?? "")) return;
    throw new Error(`forkspec: the page ${frame.url()} can't be given the fork's time: ${why}`);
  }
}
