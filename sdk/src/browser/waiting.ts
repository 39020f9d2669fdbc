/** Waits that have a limit, and promises that must be awaited. */

import { callerFrames } from "../source/frames";
import { currentScope, oblige } from "../timeline/job";

/** Undefined if `work` takes too long. */
export async function within<T>(milliseconds: number, work: Promise<T>): Promise<T | undefined> {
  const late = Promise.withResolvers<undefined>();
  const timer = setTimeout(late.resolve, milliseconds);
  try {
    return await Promise.race([work, late.promise]);
  } finally {
    clearTimeout(timer);
  }
}

/** `await` calls the `then` of a subclass, which it skips on a plain promise. */
class Watched<T> extends Promise<T> {
  onAwait?: () => void;

  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then<A = T, B = never>(
    fulfilled?: ((value: T) => A | PromiseLike<A>) | null,
    rejected?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    this.onAwait?.();
    return super.then(fulfilled, rejected);
  }
}

/** Fails the test if nothing ever awaits the result, even when `work` happens to end in time. */
export function demandAwait<T>(what: string, work: Promise<T>): Promise<T> {
  const job = currentScope()?.job;
  const watched = new Watched<T>((resolve, reject) => {
    // What a failed test left running must not fail whatever runs next.
    work.then(resolve, (error) => job?.ended || reject(error));
  });
  watched.onAwait = oblige({
    complaint: `${what} was not awaited`,
    help: "put await before it",
    frames: callerFrames(),
  });
  return watched;
}
