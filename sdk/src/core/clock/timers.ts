/**
 * Brings the suite's timers forward when the clock advances. This process's monotonic clock stays
 * real, and so do the timers of the SDK and of Playwright, which are time limits.
 */

import { before } from "../intercept";
import { framePaths, SDK_ROOT } from "../source/stack";

/** Bun moves a timer whose `_idleStart` is written. An interval's stays that of its first round. */
export interface Timer extends NodeJS.Timeout {
  _idleStart: number;
  _onTimeout: (...args: unknown[]) => void;
  readonly _idleTimeout: number;
  readonly _repeat: number | null;
  readonly _destroyed: boolean;
}

const LONGEST_DELAY = 2 ** 31 - 1;
const STACK_DEPTH = 16;
/** Files of the SDK that only pass a call on. */
const GO_BETWEEN = /^core\/(clock\/timers\.ts|intercept\.ts|wrapping\/)/;
const SDK_PACKAGE = /\/node_modules\/(playwright-core|@xterm)\//;

const realSetTimeout = setTimeout;
/** Where each was set. A stack costs little until it is read, which only an advance does. */
const origins = new WeakMap<Timer, Error>();
const listed = new Set<Timer>();
let tidyAt = 0;
let watcher: ((timer: Timer, origin: Error) => void) | undefined;

/** Call it before `node:timers` and `node:timers/promises` are loaded, which keep the globals that they find. */
export function watchTimers(): void {
  for (const name of ["setTimeout", "setInterval"] as const) {
    replace(globalThis, name, (original, self, args) => note(Reflect.apply(original, self, args)));
  }
  // A timer that has fired can be started again.
  before(Object.getPrototypeOf(sample()), "refresh", (_, timer) => {
    if (origins.has(timer as Timer)) list(timer as Timer);
  });
  replace(Bun, "sleep", (original, self, args) => {
    const ms = args[0] instanceof Date ? args[0].getTime() - Date.now() : args[0];
    if (!isDelay(ms)) return Reflect.apply(original, self, args);
    return new Promise<void>((resolve) => void start(resolve, ms));
  });
  replace(AbortSignal, "timeout", (original, self, args) => {
    if (!isDelay(args[0])) return Reflect.apply(original, self, args);
    const controller = new AbortController();
    const abort = (): void => controller.abort(new DOMException("The operation timed out.", "TimeoutError"));
    start(abort, args[0]).unref();
    return controller.signal;
  });
}

/** Shows `listener` each timer that is set from now on, and where. */
export function watchNewTimers(listener: typeof watcher): void {
  watcher = listener;
}

/** Those that are set now. `advance` makes it as if they had slept. */
export function pendingTimers(): { advance(ms: number): void } {
  const timers = [...listed].filter((timer) => !timer._destroyed && belongsToSuite(timer));
  return {
    advance(ms) {
      const now = sample()._idleStart;
      const left = timers
        .filter((timer) => !timer._destroyed)
        .map((timer) => ({ timer, ms: timeLeft(timer, now) - ms }))
        .sort((a, b) => a.ms - b.ms);
      const due = left.filter(({ ms }) => ms <= 0).length;
      // Those that fell due keep their order, in the moments just past.
      for (const [place, { timer, ms }] of left.entries())
        timer._idleStart = now + (place < due ? place - due : Math.ceil(ms)) - timer._idleTimeout;
    },
  };
}

function timeLeft({ _idleStart, _idleTimeout, _repeat }: Timer, now: number): number {
  return _idleTimeout - (_repeat === null ? now - _idleStart : (now - _idleStart) % _idleTimeout);
}

/** That of a package which the suite uses does too. */
function belongsToSuite(timer: Timer): boolean {
  const inSdk = (path: string): string => (path.startsWith(SDK_ROOT) ? path.slice(SDK_ROOT.length) : "");
  const setter = framePaths(origins.get(timer)?.stack).find((path) => !GO_BETWEEN.test(inSdk(path))) ?? "";
  // The code of `forkspec eval` has no file of its own.
  return ["", "harness/snippet.ts"].includes(inSdk(setter)) && !SDK_PACKAGE.test(setter);
}

function replace(owner: object, name: string, apply: ProxyHandler<() => unknown>["apply"]): void {
  Reflect.set(owner, name, new Proxy(Reflect.get(owner, name), { apply }));
}

/** Any other is refused, or over at once. */
function isDelay(ms: unknown): ms is number {
  return typeof ms === "number" && ms >= 1 && ms <= Number.MAX_SAFE_INTEGER;
}

/** Unlike `setTimeout`, it takes a delay of more than 24 days. */
function start(callback: () => void, ms: number): Timer {
  const timer = note(realSetTimeout(callback, Math.min(ms, LONGEST_DELAY)));
  if (ms > LONGEST_DELAY) timer._idleStart += ms - LONGEST_DELAY;
  return timer;
}

/** A timer that was set just now, and is over. */
function sample(): Timer {
  const timer = realSetTimeout(() => {}) as Timer;
  clearTimeout(timer);
  return timer;
}

function note(given: unknown): Timer {
  const [timer, limit] = [given as Timer, Error.stackTraceLimit];
  Error.stackTraceLimit = STACK_DEPTH;
  const origin = new Error();
  Error.stackTraceLimit = limit;
  origins.set(timer, origin);
  list(timer);
  watcher?.(timer, origin);
  return timer;
}

function list(timer: Timer): void {
  if (listed.size >= tidyAt) {
    for (const other of listed) if (other._destroyed) listed.delete(other);
    tidyAt = 2 * listed.size + 16;
  }
  listed.add(timer);
}
