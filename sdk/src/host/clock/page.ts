/**
 * Runs in the host's pages, before their own scripts, and gives them the fork's time. Unlike
 * Playwright's `clock`, it leaves timers to the browser, and only sets them anew on an advance.
 */

import { attempt } from "../../core/objects";

type Callback = (...args: unknown[]) => unknown;
type Methods = Record<string, Callback>;

interface Timer {
  /** The browser's id for it now. The page keeps the first. */
  id: unknown;
  due: number;
  period: number | null;
  run(): void;
}

interface PageClock {
  /** Init scripts can't be taken back, so each has a `serial`, and the highest holds. */
  set(serial: number, offset: number): void;
  sleep(ms: number): void;
  /** Whether the timers that fell due have fired. */
  isAwake(): boolean;
  /** Whether the page's scripts had run before this one, so that their timers are unknown. */
  isLate: boolean;
}

const KEY = Symbol.for("forkspec.clock");
const page = globalThis as unknown as {
  [KEY]?: PageClock;
  frames: ArrayLike<{ [KEY]?: PageClock }>;
  Document: { prototype: object };
  Temporal?: {
    Now: Methods;
    Instant: { fromEpochMilliseconds(ms: number): { toZonedDateTimeISO(zone: unknown): Methods } };
  };
  document: { scripts: { length: number } };
};

const realNow = Date.now;
const realElapsed = performance.now.bind(performance);
let [offset, slept, lastSerial, isAwake] = [0, 0, 0, true];
const now = (): number => realNow() + offset;

function replace(owner: object, name: string, call: (original: Callback, args: unknown[]) => unknown): void {
  const apply = (original: Callback, self: unknown, args: unknown[]): unknown =>
    call(original.bind(self), args);
  if (name in owner) Reflect.set(owner, name, new Proxy(Reflect.get(owner, name), { apply }));
}

function mapGetter<T>(owner: object, name: string, map: (value: T) => T): void {
  const { get } = Object.getOwnPropertyDescriptor(owner, name) ?? {};
  if (!get) return;
  Object.defineProperty(owner, name, {
    get() {
      return map(get.call(this));
    },
  });
}

function shiftWallClock(): void {
  const shifted: DateConstructor = new Proxy(Date, {
    apply: (Real) => new Real(now()).toString(),
    construct: (Real, args, type) => Reflect.construct(Real, args.length > 0 ? args : [now()], type),
  });
  Date.now = now;
  Object.defineProperty(Date.prototype, "constructor", { value: shifted });
  globalThis.Date = shifted;

  const { prototype } = Intl.DateTimeFormat;
  mapGetter<Callback>(
    prototype,
    "format",
    (format) =>
      (time = now()) =>
        format(time),
  );
  replace(prototype, "formatToParts", (format, [time = now()]) => format(time));

  if (!page.Temporal) return;
  const { Now, Instant } = page.Temporal;
  const zoned = (zone = Now.timeZoneId?.()): Methods =>
    Instant.fromEpochMilliseconds(now()).toZonedDateTimeISO(zone);
  Now.instant = () => Instant.fromEpochMilliseconds(now());
  Now.zonedDateTimeISO = zoned;
  for (const kind of ["DateTime", "Date", "Time"])
    Now[`plain${kind}ISO`] = (zone) => zoned(zone)[`toPlain${kind}`]?.();
}

/** The browser keeps its cookies by the host's clock. */
function shiftCookies(): void {
  const { set } = Object.getOwnPropertyDescriptor(page.Document.prototype, "cookie") ?? {};
  const onHost = (whole: string, name: string, date: string): string => {
    const time = Date.parse(date);
    return Number.isNaN(time) ? whole : name + new Date(Math.max(time - offset, 0)).toUTCString();
  };
  Object.defineProperty(page.Document.prototype, "cookie", {
    set(text) {
      set?.call(this, String(text).replace(/(;\s*expires\s*=)([^;]*)/i, onHost));
    },
  });
}

/** Animations compare these with each other. */
function shiftElapsedTime(): void {
  replace(Performance.prototype, "now", (read) => Number(read()) + slept);
  mapGetter<number>(Performance.prototype, "timeOrigin", (origin) => origin + offset - slept);
  mapGetter<number>(Event.prototype, "timeStamp", (stamp) => stamp + slept);
  replace(page, "requestAnimationFrame", (request, [draw]) =>
    request(typeof draw === "function" ? (stamp: number) => draw(stamp + slept) : draw),
  );
}

function watchTimers(): PageClock["sleep"] {
  const [start, repeat, stop] = [setTimeout, setInterval, clearTimeout] as Callback[] as [
    Callback,
    Callback,
    Callback,
  ];
  const timers = new Map<unknown, Timer>();
  for (const name of ["setTimeout", "setInterval"]) {
    replace(page, name, (original, [code, delay, ...args]) => {
      if (typeof code !== "function") return original(code, delay, ...args);
      const ms = Math.max(Number(delay) | 0, 0);
      const period = name === "setInterval" ? ms : null;
      const run = (): void => {
        if (period === null) timers.delete(id);
        else timer.due = realElapsed() + period;
        code.apply(page, args);
      };
      const id = original(run, ms);
      const timer: Timer = { id, due: realElapsed() + ms, period, run };
      timers.set(id, timer);
      return id;
    });
  }
  for (const name of ["clearTimeout", "clearInterval"]) {
    replace(page, name, (original, [id]) => {
      original(timers.get(Number(id))?.id ?? id);
      timers.delete(Number(id));
    });
  }
  return (ms) => {
    slept += ms;
    if (timers.size === 0) return;
    const moment = realElapsed();
    for (const timer of [...timers.values()].sort((a, b) => a.due - b.due)) {
      stop(timer.id);
      timer.due -= ms;
      const resume = (): void => {
        if (timer.period !== null) timer.id = repeat(timer.run, timer.period);
        timer.run();
      };
      timer.id = start(resume, Math.max(timer.due - moment, 0));
    }
    isAwake = false;
    start(() => {
      isAwake = true;
    });
  };
}

if (!page[KEY]) {
  shiftWallClock();
  shiftCookies();
  shiftElapsedTime();
  const value: PageClock = {
    set(serial, given) {
      if (serial > lastSerial) [lastSerial, offset] = [serial, Math.round(given)];
      // Playwright can't reach a frame that never loaded a document. One of another origin throws.
      for (const frame of Array.from({ length: page.frames.length }, (_, index) => page.frames[index]))
        attempt(() => frame?.[KEY]?.set(serial, given));
    },
    sleep: watchTimers(),
    isAwake: () => isAwake,
    isLate: page.document.scripts.length > 0,
  };
  Object.defineProperty(page, KEY, { value });
}
