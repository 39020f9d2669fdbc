/** Keeps every browser context of this process at the time of its fork. */

import type { BrowserContext } from "playwright-core";
import type { Api, Watcher } from "../api";
import { withoutOwnFrames } from "../frames";
import { ContextClock } from "./context";

export class Browsers implements Watcher {
  /** Whether a test may advance the clock. A page's timers are watched only then, or under a clock. */
  mayMove = (): boolean => false;
  readonly #contexts = new Map<BrowserContext, ContextClock>();
  #latest: Promise<unknown> = Promise.resolve();

  constructor(private readonly api: Api) {
    api.watcher = this;
  }

  /** Playwright's UI mode hands the same context out again, without its init scripts. */
  async add(context: BrowserContext): Promise<void> {
    const time = await this.api.ask("clock");
    const clock = new ContextClock(context, time.slept);
    this.#contexts.set(context, clock);
    context.once("close", () => this.#contexts.delete(context));
    await clock.begin(time, this.mayMove());
  }

  async around<T>(
    op: string,
    { path, lazy }: { path?: string[]; lazy?: boolean },
    ask: () => Promise<T>,
  ): Promise<T> {
    if (this.#contexts.size === 0 || lazy || !["begin", "call", "fork", "snapshot"].includes(op))
      return ask();
    const isMove = path?.[0] === "clock" && path[1] !== "now";
    // Plain `await`s, so that an error's stack leads to the test's line.
    let endTurn = isMove ? await this.#takeTurn() : undefined;
    try {
      if (isMove) await this.#forEach((clock) => clock.beforeMove());
      return await ask();
    } finally {
      // Any call may be to a helper that moves the clock, and fails afterwards.
      endTurn ??= await this.#takeTurn();
      await this.#follow(op === "fork", endTurn);
    }
  }

  async #follow(isNewFork: boolean, endTurn: () => void): Promise<void> {
    try {
      const time = await this.api.ask("clock");
      await this.#forEach((clock) => clock.follow(time, isNewFork));
    } finally {
      endTurn();
    }
  }

  async #takeTurn(): Promise<() => void> {
    const earlier = this.#latest;
    let end = (): void => {};
    this.#latest = new Promise<void>((resolve) => {
      end = resolve;
    });
    await earlier;
    return end;
  }

  async #forEach(work: (clock: ContextClock) => Promise<void>): Promise<void> {
    const each = [...this.#contexts].map(([context, clock]) =>
      work(clock).catch((error) => {
        if (this.#contexts.has(context) && !/has been closed/.test(error.message))
          throw withoutOwnFrames(error);
      }),
    );
    await Promise.all(each);
  }
}
