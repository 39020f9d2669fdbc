/** Promises that a job must await, and see to their end. */

import { linkOf } from "../provenance/link";
import { callerFrames, type Frame } from "../source/frames";
import type { Entry } from "./entry";
import { currentScope, errorSources, type Obligation, oblige } from "./job";

/** `await` calls the `then` of a subclass, which it skips on a plain promise. */
class Owed<T> extends Promise<T> {
  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then<A = T, B = never>(
    fulfilled?: ((value: T) => A | PromiseLike<A>) | null,
    rejected?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    debts.get(this)?.note("chained");
    return super.then(fulfilled, rejected);
  }
}

class Debt implements Obligation {
  chained = false;
  settled = false;
  lostRace = false;
  /** Set for work that can be left running: it holds only a connection inside the fork. */
  abandonable: { signal?: AbortSignal | null } | undefined;
  readonly #release = oblige(this);

  constructor(
    readonly what: string,
    readonly frames: Frame[],
    readonly entry?: Entry,
  ) {}

  note(fact: "chained" | "settled" | "lostRace"): void {
    this[fact] = true;
    if (this.chained && this.settled) this.#release();
  }

  get excused(): boolean {
    return Boolean(this.abandonable && this.chained && (this.lostRace || this.abandonable.signal?.aborted));
  }

  get complaint(): string {
    return `${this.what} ${this.lostRace ? "lost a race, and is still running" : "was not awaited"}`;
  }

  get help(): string {
    if (this.lostRace) return "only a fetch can be left running: give this a timeout, and await it";
    if (!this.chained || !this.abandonable) return "put await before it";
    return "put await before the call that led to it; if that call lost a race, abort the fetch with a signal";
  }
}

const debts = new WeakMap<object, Debt>();

/**
 * Fails the job unless the result is both awaited and settled when the job ends. It is a promise
 * of its own, so that a rejection nobody handles is still reported.
 */
export function mustAwait<T>(what: string, work: Promise<T>, entry?: Entry, frames?: Frame[]): Promise<T> {
  const debt = new Debt(what, frames ?? entry?.frames ?? callerFrames(), entry);
  const job = currentScope()?.job;
  const owed = new Owed<T>((resolve, reject) => {
    work.then(
      (value) => {
        debt.note("settled");
        resolve(value);
      },
      (error) => {
        if (typeof error === "object" && error !== null && !errorSources.has(error))
          errorSources.set(error, debt);
        debt.note("settled");
        // What a failed job left running must not fail whatever runs next.
        if (!job?.failed) reject(error);
      },
    );
  });
  debts.set(owed, debt);
  return owed;
}

/** Not one of a package's own class, nor one that was given members. */
export function isOrdinaryPromise(value: object): value is Promise<unknown> {
  return (
    debts.has(value) ||
    (Object.getPrototypeOf(value) === Promise.prototype && Object.keys(value).length === 0)
  );
}

/** As `promise.then(map)`, but it doesn't count as awaiting `promise` until the result is awaited. */
export function mapPromise(promise: Promise<unknown>, map: (value: unknown) => unknown): Promise<unknown> {
  const mapped = Promise.prototype.then.call(promise, map);
  const debt = debts.get(promise);
  if (!debt) return mapped;
  const owed = new Owed((resolve) => resolve(mapped));
  debts.set(owed, debt);
  return owed;
}

/** Lets a result of `mustAwait` outlast its job once it has lost a race, or `signal` has aborted it. */
export function abandonable<T>(owed: Promise<T>, signal?: AbortSignal | null): Promise<T> {
  const debt = debts.get(owed);
  if (debt) debt.abandonable = { signal };
  return owed;
}

/** A promise in a test's result is its children's to await. It must still have settled. */
export function handOn(result: unknown): void {
  const seen = new Set([result]);
  for (const value of seen) {
    if (typeof value !== "object" || value === null || linkOf(value) || ArrayBuffer.isView(value)) continue;
    const debt = debts.get(value);
    if (debt?.settled) debt.note("chained");
    const members =
      value instanceof Map || value instanceof Set
        ? value.values()
        : Object.values(Object.getOwnPropertyDescriptors(value)).map((member) => member.value);
    for (const member of members) seen.add(member);
  }
}

/** To a promise, a race looks like an `await`, so only the race can say who lost. */
export function watchRaces(onRace: () => void): void {
  for (const name of ["race", "any"] as const) {
    const native: (values: Iterable<unknown>) => Promise<unknown> = Promise[name];
    function watched(this: unknown, values: Iterable<unknown>): Promise<unknown> {
      if (typeof values?.[Symbol.iterator] !== "function") return native.call(this, values);
      const runners = [...values];
      onRace();
      const watching = runners.flatMap((runner) => debts.get(runner as object) ?? []);
      const race = native.call(this, runners);
      if (watching.length === 0) return race;
      return race.finally(() => {
        for (const debt of watching) debt.note("lostRace");
      });
    }
    Object.defineProperty(Promise, name, { value: watched });
  }
}
