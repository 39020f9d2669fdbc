/** One call of a component's helper, as a row of the timeline. */

import type { Wrapped } from "../../core/provenance/types";
import { unwrapDeep } from "../../core/provenance/unwrap";
import { Input } from "../../core/source/input";
import { op } from "../../core/timeline/entry";
import { formatInline } from "../../core/timeline/format";
import { recordItems, recordText, TEXT_LIMIT } from "../../core/timeline/payload";
import { wrap } from "../../core/wrapping/wrap";

export type Result<T> = Promise<Wrapped<T>>;

export interface WaitOptions {
  /** In milliseconds. Default: 30,000. */
  timeout?: number;
}

const READY_TIMEOUT_MS = 120_000;

/** Unlike the global one, it adds no row to the timeline. */
export const quietFetch: typeof Bun.fetch = Bun.fetch;

export function helperOp<T>(
  service: string,
  name: string,
  args: unknown[],
  work: () => Promise<T>,
): Result<T> {
  const detail = { kind: "helper", service, name, args: recordItems(args), value: null } as const;
  return op(`${name} on "${service}"`, detail, async (entry) => {
    const value = await work();
    if (value !== undefined) entry.detail.value = recordText(formatInline(value, TEXT_LIMIT));
    return wrap(value, entry) as Wrapped<T>;
  });
}

/** A helper's argument, which may be wrapped. */
export function argument(what: string, given: unknown): Input {
  return Input.argument(what, unwrapDeep(given));
}

/** Repeats `probe` until it gives something. `complaint` says what was missing, once time is up. */
export async function waitUntil<T>(
  timeout: number,
  probe: () => Promise<T | undefined>,
  complaint: () => string,
): Promise<T> {
  const deadline = performance.now() + timeout;
  for (let pause = 10; ; pause = Math.min(pause * 2, 250)) {
    const found = await probe();
    if (found !== undefined) return found;
    const left = deadline - performance.now();
    if (left <= 0) throw new Error(complaint());
    await Bun.sleep(Math.min(pause, left));
  }
}

/** For a condition that no ready check can express. */
export async function waitForOk(url: string, init: BunFetchRequestInit = {}): Promise<void> {
  let last = "";
  const probe = async (): Promise<true | undefined> => {
    try {
      const response = await quietFetch(url, init);
      last = `${response.status} ${await response.text()}`;
      return response.ok || undefined;
    } catch (error) {
      last = String(error);
      return undefined;
    }
  };
  await waitUntil(
    READY_TIMEOUT_MS,
    probe,
    () => `${url} was not ready after ${READY_TIMEOUT_MS} ms: ${last}`,
  );
}

/** Bun's own message names no host. */
export function unreachable(service: string): (cause: Error) => never {
  return (cause) => {
    throw new Error(`service "${service}" did not answer: ${cause.message}`, { cause });
  };
}
