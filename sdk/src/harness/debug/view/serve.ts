/** Serves the fork's pages to the debug page, on a socket that only the runner reaches. */

import type { Browser } from "playwright-core";
import { DEBUG_VIEW } from "../../../core/wire";
import { type PageFacts, pagesById } from "./page-ids";
import { Viewer } from "./viewer";

const LOOK_INTERVAL_MS = 100;

/** Gives the function that takes the latest facts. */
export function serveView(browser: () => Promise<Browser | undefined>): (facts: PageFacts[]) => void {
  const viewers = new Map<object, Viewer>();
  let facts: PageFacts[] = [];
  Bun.serve({
    unix: `\0${DEBUG_VIEW}`,
    fetch: (request, server) => (server.upgrade(request) ? undefined : new Response(null, { status: 426 })),
    websocket: {
      // This thread may stand still for any time.
      idleTimeout: 0,
      open: (socket) => void viewers.set(socket, new Viewer(socket)),
      message: (socket, text) => void viewers.get(socket)?.receive(String(text)),
      close(socket) {
        viewers.get(socket)?.close();
        viewers.delete(socket);
      },
    },
  });
  setInterval(async () => {
    if (viewers.size === 0) return;
    const pages = await pagesById(await browser());
    for (const viewer of viewers.values()) viewer.update(pages, facts);
  }, LOOK_INTERVAL_MS);
  return (latest) => {
    facts = latest;
  };
}
