/** One open debug page: which of the fork's pages it shows, and what it asks of that one. */

import type { ServerWebSocket } from "bun";
import type { Page } from "playwright-core";
import { Controls } from "./controls";
import type { FromView, ToView } from "./messages";
import type { PageFacts } from "./page-ids";
import { Screencast } from "./screencast";

export class Viewer {
  #pages = new Map<string, Page>();
  #shown: { id: string; screencast: Screencast; controls: Controls } | undefined;
  #front: string | undefined;
  #lastTabs = "";

  constructor(private readonly socket: ServerWebSocket) {}

  /** It turns to a page that has just opened or paused. */
  update(pages: Map<string, Page>, facts: PageFacts[]): void {
    const ids = [...pages.keys()];
    const opened = ids.findLast((id) => !this.#pages.has(id));
    const front = facts.find(({ id, isFront }) => isFront && pages.has(id))?.id;
    const paused = front === this.#front ? undefined : front;
    [this.#pages, this.#front] = [pages, front];
    this.#show(paused ?? opened ?? ids.find((id) => id === this.#shown?.id) ?? ids.at(-1));

    const factsOf = (id: string | undefined): PageFacts | undefined => facts.find((each) => each.id === id);
    const tabs = [...pages].map(([id, page]) => ({ id, name: factsOf(id)?.name ?? "page", url: page.url() }));
    const inherited = factsOf(this.#shown?.id)?.dialog;
    const dialog =
      this.#shown?.screencast.dialog ??
      (inherited ? { text: inherited, isAnswerable: false, answer: null } : null);
    const text = JSON.stringify({
      type: "tabs",
      tabs,
      shown: this.#shown?.id ?? null,
      dialog,
    } satisfies FromView);
    if (text !== this.#lastTabs) this.socket.send(text);
    this.#lastTabs = text;
  }

  /** It never rejects, which would fail the test. */
  async receive(text: string): Promise<void> {
    try {
      const message: ToView = JSON.parse(text);
      if (message.type === "show") this.#show(message.id);
      else if (message.type === "answer") await this.#shown?.screencast.answer(message.accept, message.text);
      else await this.#shown?.controls.perform(message);
    } catch (error) {
      this.#complain(error);
    }
  }

  close(): void {
    this.#show(undefined);
  }

  #show(id: string | undefined): void {
    if (id === this.#shown?.id) return;
    this.#shown?.screencast.stop();
    this.#shown?.controls.perform({ type: "release" }).catch(() => {});
    this.#shown = undefined;
    const page = id === undefined ? undefined : this.#pages.get(id);
    if (id === undefined || !page) return;
    const send = (message: FromView): void => void this.socket.send(JSON.stringify(message));
    const screencast = new Screencast(page, id, send, () => this.socket.getBufferedAmount() > 0);
    this.#shown = { id, screencast, controls: new Controls(page, screencast, send) };
  }

  #complain(error: unknown): void {
    const [line = ""] = (error instanceof Error ? error.message : String(error)).split("\n");
    const message = line.replace(/^[\w$.]+: /, "");
    this.socket.send(JSON.stringify({ type: "error", message } satisfies FromView));
  }
}
