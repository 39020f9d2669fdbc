/** A snapshot can't hold a connection that its peer has closed with data still on the way. */

/** For all the bodies of one job. */
const BYTE_LIMIT = 64 * 1024 * 1024;
const TIME_LIMIT_MS = 2000;
/** A body that pauses for this long is taken for a stream. */
const PAUSE_MS = 200;

/** Notes `response` in `unread`, until the test takes its stream. */
export function watchUnread(response: Response, unread: Set<Response>): void {
  unread.add(response);
  Object.defineProperty(response, "body", {
    configurable: true,
    get() {
      // A copy would lock the stream that the test now holds.
      unread.delete(response);
      return Reflect.get(Response.prototype, "body", response);
    },
  });
}

/** Moves the bodies from their connections into memory, where they can still be read. */
export async function bufferBodies(unread: Iterable<Response>): Promise<void> {
  const deadline = performance.now() + TIME_LIMIT_MS;
  let room = BYTE_LIMIT;
  const buffer = async (response: Response): Promise<void> => {
    // What a copy reads is queued for the original.
    const reader = response.clone().body?.getReader();
    if (!reader) return;
    const stop = (): void => void reader.cancel().catch(() => {});
    const pause = setTimeout(stop, PAUSE_MS);
    try {
      while (room > 0 && performance.now() < deadline) {
        const { done, value } = await reader.read();
        if (done) break;
        room -= value.length;
        pause.refresh();
      }
    } finally {
      clearTimeout(pause);
      stop();
    }
  };
  // Whoever reads a broken body meets its error then.
  await Promise.allSettled([...unread].filter((response) => !response.bodyUsed).map(buffer));
}
