/** Does in a page what the user does on its picture. */

import type { Locator, Page } from "playwright-core";
import { choicesOf, elementAt } from "./elements";
import type { Box, FromView, Point, ToView } from "./messages";
import type { Screencast } from "./screencast";

type Order = Exclude<ToView, { type: "show" | "answer" }>;
type Button = Extract<ToView, { button: unknown }>["button"];

/** For an element that was just there. */
const AT_ONCE = { timeout: 1000 };
/** Playwright knows the keys of a US keyboard: those of ASCII, and those with names. */
const FOREIGN_KEY = /^[^ -~]$/u;

export class Controls {
  readonly #keys = new Set<string>();
  readonly #buttons = new Set<Button>();
  #queue: Promise<unknown> = Promise.resolve();
  #latest: Order | undefined;
  #select: Locator | undefined;

  constructor(
    private readonly page: Page,
    private readonly screencast: Screencast,
    private readonly send: (message: FromView) => void,
  ) {}

  /** Input keeps its order. A navigation doesn't wait for it, and so frees a page that is stuck. */
  perform(order: Order): Promise<unknown> {
    const options = { waitUntil: "commit", timeout: 0 } as const;
    if (order.type === "goto") return this.page.goto(order.url, options);
    if (order.type === "goBack" || order.type === "goForward" || order.type === "reload")
      return this.page[order.type](options);
    this.#latest = order;
    const isHover = order.type === "move" || (order.type === "locate" && !order.isPicked);
    const done = this.#queue.then(() => {
      // Only where the pointer has come to matters.
      if (!isHover) return this.#act(order);
      if (this.#latest === order || this.#latest?.type !== order.type)
        return this.#act(order).catch(() => {});
    });
    this.#queue = done.catch(() => {});
    return done;
  }

  async #act(order: Order): Promise<void> {
    const { mouse, keyboard } = this.page;
    if ("x" in order && order.type !== "locate") await mouse.move(...this.#inPage(order));
    switch (order.type) {
      case "down":
        if (order.button === "left" && (await this.#offerChoices(order))) return;
        this.#buttons.add(order.button);
        return mouse.down({ button: order.button, clickCount: order.clickCount });
      case "up":
        if (!this.#buttons.delete(order.button)) return;
        return mouse.up({ button: order.button, clickCount: order.clickCount });
      case "wheel":
        return mouse.wheel(order.deltaX, order.deltaY);
      case "keyDown":
        if (FOREIGN_KEY.test(order.key)) return keyboard.insertText(order.key);
        await keyboard.down(order.key);
        this.#keys.add(order.key);
        return;
      case "keyUp":
        return this.#keys.delete(order.key) ? keyboard.up(order.key) : undefined;
      case "text":
        return keyboard.insertText(order.text);
      case "release":
        for (const key of this.#keys) await this.#act({ type: "keyUp", key });
        for (const button of this.#buttons) if (this.#buttons.delete(button)) await mouse.up({ button });
        return;
      case "choose":
        await this.#select?.selectOption({ index: order.index }, AT_ONCE);
        return;
      case "locate": {
        const locator = await (await elementAt(this.page, ...this.#inPage(order)))?.normalize();
        if (!locator) return;
        const box = await this.#boxOf(locator);
        return this.send({ type: "located", code: `page.${locator}`, box, isPicked: order.isPicked });
      }
    }
  }

  async #offerChoices(point: Point): Promise<boolean> {
    try {
      const element = await elementAt(this.page, ...this.#inPage(point));
      const choices = element && (await choicesOf(element));
      if (!choices) return false;
      this.#select = await element.normalize();
      await element.focus(AT_ONCE);
      this.send({ type: "choices", choices, box: await this.#boxOf(element) });
      return true;
    } catch {
      // The page has changed meanwhile, and gets the click as it is.
      return false;
    }
  }

  #inPage({ x, y }: Point): [number, number] {
    const { width, height } = this.screencast.size;
    return [x * width, y * height];
  }

  async #boxOf(locator: Locator): Promise<Box | null> {
    const [box] = await Promise.all((await locator.all()).map((each) => each.boundingBox(AT_ONCE)));
    const { width, height } = this.screencast.size;
    if (!box) return null;
    return { x: box.x / width, y: box.y / height, width: box.width / width, height: box.height / height };
  }
}
