/** Promises that a job must await, and see to their end. */

import { linkOf } from "../provenance/link";
import { callerFrames, type StackFrame } from "../source/frames";
import type { TimelineEntry } from "./entry";
import { currentScope, errorSources, type Obligation, oblige } from "./job";

/** `await` calls the `then` of a subclass, which it skips on a plain promise. */
class WatchedPromise<T> extends Promise<T> {
  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then<A = T, B = never>(
    fulfilled?: ((value: T) => A | PromiseLike<A>) | null,
    rejected?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    obligations.get(this)?.note("chained");
    return super.then(fulfilled, rejected);
  }
}

class AwaitObligation implements Obligation {
  chained = false;
  settled = false;
  lostRace = false;
  /** Set for work that can be left running: it holds only a connection inside the fork. */
  abandonable: { signal?: AbortSignal | null } | undefined;
  readonly #release = oblige(this);

  constructor(
    readonly what: string,
    readonly frames: StackFrame[],
    readonly entry?: TimelineEntry,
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

const obligations = new WeakMap<object, AwaitObligation>();

/**
 * Fails the job unless the result is both awaited and settled when the job ends. It is a promise
 * of its own, so that a rejection nobody handles is still reported.
 */
export function mustAwait<T>(
  what: string,
  work: Promise<T>,
  entry?: TimelineEntry,
  frames?: StackFrame[],
): Promise<T> {
  const obligation = new AwaitObligation(what, frames ?? entry?.frames ?? callerFrames(), entry);
  const job = currentScope()?.job;
  const owed = new WatchedPromise<T>((resolve, reject) => {
    work.then(
      (value) => {
        obligation.note("settled");
        resolve(value);
      },
      (error) => {
        if (typeof error === "object" && error !== null && !errorSources.has(error))
          errorSources.set(error, obligation);
        obligation.note("settled");
        // What a failed job left running must not fail whatever runs next.
        if (!job?.failed) reject(error);
      },
    );
  });
  obligations.set(owed, obligation);
  return owed;
}

/** Not one of a package's own class, nor one that was given members. */
export function isOrdinaryPromise(value: object): value is Promise<unknown> {
  return (
    obligations.has(value) ||
    (Object.getPrototypeOf(value) === Promise.prototype && Object.keys(value).length === 0)
  );
}

/** As `promise.then(map, rejected)`, but it doesn't count as awaiting `promise` until the result is awaited. */
export function mapPromise(
  promise: Promise<unknown>,
  map: (value: unknown) => unknown,
  rejected?: (error: unknown) => never,
): Promise<unknown> {
  const mapped = Promise.prototype.then.call(promise, map, rejected);
  const obligation = obligations.get(promise);
  if (!obligation) return mapped;
  const owed = new WatchedPromise((resolve) => resolve(mapped));
  obligations.set(owed, obligation);
  return owed;
}

/** Lets a result of `mustAwait` outlast its job once it has lost a race, or `signal` has aborted it. */
export function abandonable<T>(owed: Promise<T>, signal?: AbortSignal | null): Promise<T> {
  const obligation = obligations.get(owed);
  if (obligation) obligation.abandonable = { signal };
  return owed;
}

/** A promise in a test's result is its children's to await. It must still have settled. */
export function handOn(result: unknown): void {
  const seen = new Set([result]);
  for (const value of seen) {
    if (typeof value !== "object" || value === null || linkOf(value) || ArrayBuffer.isView(value)) continue;
    const obligation = obligations.get(value);
    if (obligation?.settled) obligation.note("chained");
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
      const watching = runners.flatMap((runner) => obligations.get(runner as object) ?? []);
      const race = native.call(this, runners);
      if (watching.length === 0) return race;
      return race.finally(() => {
        for (const obligation of watching) obligation.note("lostRace");
      });
    }
    Object.defineProperty(Promise, name, { value: watched });
  }
}
