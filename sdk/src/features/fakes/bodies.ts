/** Shows a body in the timeline without holding it up. */

import { bytesOf, isBinary } from "../../core/objects";
import { recordBytes, TEXT_LIMIT } from "../../core/timeline/payload";
import type { Text } from "../../core/wire";

/** A body up to this size is read whole if it is at hand, so that it keeps its length. */
export const WHOLE_LIMIT = 8 * 1024 * 1024;

export interface BodyWatcher {
  seen(text: Text): void;
  failed(error: unknown): void;
}

type Body = ReadableStream<Uint8Array>;

export interface Tapped {
  body: Buffer<ArrayBuffer> | Body;
  /** Tells the watcher what has passed so far. */
  report(): void;
}

/** Gives the bytes of a body that is complete at once, and else a stream of the same content. */
export async function tap(source: Body, watcher: BodyWatcher): Promise<Tapped> {
  const reader = source.getReader();
  const head: Uint8Array[] = [];
  let size = 0;
  let whole = false;
  const report = (): void =>
    watcher.seen(recordBytes(Buffer.concat(head, Math.min(size, TEXT_LIMIT + 1)), whole));
  const read = async (): Promise<Uint8Array | null> => {
    const { done, value } = await reader.read();
    whole = done;
    if (done) return null;
    const chunk = toBytes(value);
    if (size <= TEXT_LIMIT) head.push(chunk.slice(0, TEXT_LIMIT + 1));
    size += chunk.length;
    return chunk;
  };

  const ready: Uint8Array[] = [];
  const later = new Promise<"later">((resolve) => setImmediate(resolve, "later"));
  let next: Promise<Uint8Array | null> | null = null;
  while (!next && size <= WHOLE_LIMIT) {
    const reading = read();
    const chunk = await Promise.race([reading, later]);
    if (chunk === null) return { body: Buffer.concat(ready), report };
    if (chunk === "later") next = reading;
    else ready.push(chunk);
  }
  // `pull` reports it, if the caller is still there.
  next?.catch(() => {});

  let cancelled = false;
  const body: Body = new ReadableStream({
    start(controller) {
      if (ready.length > 0) controller.enqueue(Buffer.concat(ready.splice(0)));
    },
    async pull(controller) {
      try {
        const chunk = await (next ?? read());
        next = null;
        if (cancelled) return;
        if (chunk) return controller.enqueue(chunk);
        report();
        controller.close();
      } catch (error) {
        if (!cancelled) watcher.failed(error);
        controller.error(error);
      }
    },
    cancel(reason) {
      cancelled = true;
      report();
      return reader.cancel(reason);
    },
  });
  return { body, report };
}

/** Bun lets a response's stream give strings and buffers too. */
function toBytes(chunk: unknown): Uint8Array {
  if (typeof chunk === "string") return new TextEncoder().encode(chunk);
  if (isBinary(chunk)) return bytesOf(chunk);
  throw new TypeError("a body's stream must give bytes or strings");
}
