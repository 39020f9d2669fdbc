/** A page's pictures as they change, and its dialog, which is in none of them. */

import type { CDPSession, Page } from "playwright-core";
import type { FromView, ShownDialog } from "./messages";

const QUALITY = 85;
const RETRY_MS = 20;

export class Screencast {
  /** What the latest picture shows, in the page's own pixels. A phone zooms out of a wide page. */
  size = { width: 0, height: 0 };
  dialog: ShownDialog | null = null;
  readonly #session: Promise<CDPSession>;
  #isStopped = false;

  /** `isBehind` says whether earlier pictures are still on their way. */
  constructor(
    page: Page,
    private readonly id: string,
    private readonly send: (message: FromView) => void,
    private readonly isBehind: () => boolean,
  ) {
    this.#session = page.context().newCDPSession(page);
    // The page may close at any moment.
    this.#session.then((session) => this.#start(session)).catch(() => {});
  }

  async answer(accept: boolean, promptText: string): Promise<void> {
    await (await this.#session).send("Page.handleJavaScriptDialog", { accept, promptText });
  }

  stop(): void {
    this.#isStopped = true;
    this.#session.then((session) => session.detach()).catch(() => {});
  }

  async #start(session: CDPSession): Promise<void> {
    session.on("Page.javascriptDialogOpening", ({ type, message, defaultPrompt = "" }) => {
      const text = type === "beforeunload" ? "Leave this page?" : message;
      this.dialog = { text, isAnswerable: true, answer: type === "prompt" ? defaultPrompt : null };
    });
    session.on("Page.javascriptDialogClosed", () => {
      this.dialog = null;
    });
    session.on("Page.screencastFrame", async ({ data, metadata, sessionId }) => {
      if (this.#isStopped) return;
      const { deviceWidth: width, deviceHeight: height, pageScaleFactor } = metadata;
      this.size = { width: width / pageScaleFactor, height: height / pageScaleFactor };
      this.send({ type: "picture", id: this.id, jpeg: data, width, height });
      while (this.isBehind() && !this.#isStopped) await Bun.sleep(RETRY_MS);
      await session.send("Page.screencastFrameAck", { sessionId }).catch(() => {});
    });
    // Chromium refuses while the page is between two documents.
    while (!this.#isStopped) {
      const casting = session.send("Page.startScreencast", { format: "jpeg", quality: QUALITY });
      if (await Promise.all([casting, session.send("Page.enable")]).catch(() => null)) return;
      await Bun.sleep(RETRY_MS);
    }
  }
}
