/**
 * A page's WebSockets and event streams. A page that loses one to a service's restart comes back
 * in its own time, and a development server's client then reloads it.
 */

import type { Page, Request, WebSocket } from "playwright-core";
import { within } from "../../core/waiting";

/** Vite's client tries once a second, and others at growing intervals. */
const PATIENCE_MS = 5000;
/** Some connect first, and reload when the server has answered. */
const QUIET_MS = 250;
const LOOK_MS = 20;

export class Streams {
  readonly #open = new Set<WebSocket | Request>();
  /** How many were open when the last test ended. */
  #expected = 0;
  /** Whether one has closed since then, or the page has been left. */
  #isDisturbed = false;
  #activeAt = 0;

  constructor(private readonly page: Page) {
    page.on("websocket", (socket) => {
      this.#opened(socket);
      socket.on("close", () => this.#closed(socket));
    });
    page.on("request", (request) => this.#requested(request));
    page.on("requestfinished", (request) => this.#closed(request));
    page.on("requestfailed", (request) => this.#closed(request));
  }

  endTest(): void {
    this.#expected = this.#open.size;
    this.#isDisturbed = false;
  }

  /** Waits until the page has as many as the last test left it with, and has stopped loading. */
  async settle(): Promise<void> {
    const deadline = performance.now() + PATIENCE_MS;
    // What the page has seen by now is reported before its answer.
    if (this.#expected > 0) await within(PATIENCE_MS, this.page.evaluate("0")).catch(() => {});
    while (this.#isDisturbed && !this.page.isClosed() && performance.now() < deadline) {
      if (this.#open.size >= this.#expected && performance.now() - this.#activeAt >= QUIET_MS) return;
      await Bun.sleep(LOOK_MS);
    }
  }

  #requested(request: Request): void {
    this.#activeAt = performance.now();
    if (request.resourceType() === "eventsource") this.#opened(request);
    if (!request.isNavigationRequest() || request.frame() !== this.page.mainFrame()) return;
    // Those of the old document end unreported.
    this.#open.clear();
    this.#isDisturbed = true;
  }

  #opened(stream: WebSocket | Request): void {
    this.#open.add(stream);
    this.#activeAt = performance.now();
  }

  #closed(stream: WebSocket | Request): void {
    if (this.#open.delete(stream)) this.#isDisturbed = true;
    this.#activeAt = performance.now();
  }
}
