/** Finds what is at a point of a page, and leaves no trace in it. */

import type { FrameLocator, Locator, Page } from "playwright-core";
import type { Choice } from "./messages";

// biome-ignore lint/suspicious/noExplicitAny: the SDK has no types of the DOM
type InPage = any;

/** It looks into frames, and into open shadow roots. */
export async function elementAt(
  root: Page | FrameLocator,
  x: number,
  y: number,
): Promise<Locator | undefined> {
  const all = root.locator("*");
  const hit = await all.evaluateAll(findHit, { x, y });
  if (hit.index < 0) return undefined;
  const element = all.nth(hit.index);
  return (hit.inFrame && (await elementAt(element.contentFrame(), hit.inFrame.x, hit.inFrame.y))) || element;
}

/** Null unless a click on it would drop a list down. */
export function choicesOf(element: Locator): Promise<Choice[] | null> {
  return element.evaluateAll(([select]: InPage[]) => {
    if (select?.localName !== "select" || select.multiple || select.size > 1 || select.disabled) return null;
    const shown = [...select.options].filter(({ hidden }) => !hidden);
    return shown.map(({ index, label, disabled }) => ({ index, label, isDisabled: disabled }));
  });
}

/** It runs in the page. */
function findHit(all: InPage[], { x, y }: { x: number; y: number }) {
  let element = all[0]?.ownerDocument.elementFromPoint(x, y);
  for (let inner = element; inner; inner = inner === element ? null : inner) {
    element = inner;
    inner = element.shadowRoot?.elementFromPoint(x, y);
  }
  const index = all.indexOf(element);
  if (!/^i?frame$/.test(element?.localName)) return { index, inFrame: null };
  const { left, top } = element.getBoundingClientRect();
  const { paddingLeft, paddingTop } = element.ownerDocument.defaultView.getComputedStyle(element);
  const inFrame = {
    x: x - left - element.clientLeft - Number.parseFloat(paddingLeft),
    y: y - top - element.clientTop - Number.parseFloat(paddingTop),
  };
  return { index, inFrame };
}
