/** Waits that have a limit. */

import { unwrapDeep } from "./provenance/unwrap";
import { Input } from "./source/input";

export const DEFAULT_TIMEOUT_MS = 30_000;

/** From the options of a wait that has no others. */
export function readTimeout(owner: string, options: unknown = {}): number {
  const input = Input.argument(owner, unwrapDeep(options)).fields(["timeout"]);
  return input.get("timeout").optional((field) => field.milliseconds()) ?? DEFAULT_TIMEOUT_MS;
}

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
