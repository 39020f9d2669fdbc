/**
 * Gives the time limits of the SDK and of Playwright a clock that can stand still. Other timers run on,
 * since a fake or a retry must still work while someone clicks.
 */

import { type Timer, watchNewTimers } from "../../core/clock/timers";
import { runner } from "../../core/runner";
import { within } from "../../core/waiting";

const BEAT_MS = 50;
/** A longer gap between two beats is taken for a stop at a breakpoint, of which this thread isn't told. */
const LONGEST_STEP_MS = 250;
/** The functions that set the timer of a limit: the SDK's, and those of Playwright's server and client. */
const SETS_LIMIT = /at within \(.*\/core\/waiting\.ts:|at (run|waitForTimeout) \(.*\/playwright-core\//;
/** The frame of a function that has a name, and doesn't only pass the call on. */
const SETTER = /^ +at \w+ \(\/(?!.*\/core\/(clock\/timers|intercept)\.ts:).*/m;

export class Limits {
  readonly #real = performance.now.bind(performance);
  #readAt = this.#real();
  #now = this.#readAt;
  #isHeld = false;

  constructor() {
    performance.now = () => this.#read();
    setInterval(() => this.#read(), BEAT_MS);
    watchNewTimers((timer, origin) => {
      const [setter = ""] = SETTER.exec(origin.stack ?? "") ?? [];
      if (SETS_LIMIT.test(setter)) this.#follow(timer);
    });
    limitCommandsHere();
  }

  hold(isHeld: boolean): void {
    this.#read();
    this.#isHeld = isHeld;
  }

  #read(): number {
    const real = this.#real();
    if (!this.#isHeld) this.#now += Math.min(real - this.#readAt, LONGEST_STEP_MS);
    this.#readAt = real;
    return this.#now;
  }

  /** When it fires too early by this clock, it is set again for what is left. */
  #follow(timer: Timer): void {
    const [due, fire] = [this.#read() + timer._idleTimeout, timer._onTimeout];
    timer._onTimeout = (...args) => {
      const left = due - this.#read();
      if (left < 1 && !this.#isHeld) return fire(...args);
      timer.refresh();
      timer._idleStart += Math.max(Math.ceil(left), BEAT_MS) - timer._idleTimeout;
    };
  }
}

/** A container's agent would keep the limit of `ctx.exec` by the real clock. */
function limitCommandsHere(): void {
  const call = runner.call.bind(runner);
  runner.call = async (request) => {
    if (request.type !== "exec" || request.timeoutMs === null) return call(request);
    const message = `exec in "${request.service}": the command timed out after ${request.timeoutMs} ms`;
    return (
      (await within(request.timeoutMs, call({ ...request, timeoutMs: null }))) ?? { type: "error", message }
    );
  };
}
