/** The keys that scroll. A browser gives them to the page, but here only its panes can move. */

import { useLayoutEffect, useRef } from "preact/hooks";
import { useKeys } from "./hooks";

/** What scrolls until the user points at something else. The first that is there. */
const MAIN_PANES = [".stage.full .viewport", ".stage.full .window", ".rows", "main"];
const CONTROLS = "a, button, summary";
/** As shares of a pane's height. */
export const [PAGE, LINE] = [0.85, 0.07];

export function usePaging(): void {
  const clicked = useRef<Element | null>(null);
  useLayoutEffect(() => {
    const onClick = ({ target, detail }: MouseEvent): void => {
      if (!(target instanceof Element) || target.closest("dialog")) return;
      const control = target.closest<HTMLElement>(CONTROLS);
      clicked.current = control ? null : target;
      // A control that kept the focus would take Space, Enter and the arrows from the page's shortcuts.
      if (detail > 0) control?.blur();
    };
    addEventListener("click", onClick, true);
    return () => removeEventListener("click", onClick, true);
  }, []);

  const scroll = (pages: number): void => {
    const focused = document.activeElement;
    scrollPane(pages, focused === document.body ? clicked.current : focused);
  };
  useKeys({
    PageDown: () => scroll(PAGE),
    PageUp: () => scroll(-PAGE),
    End: () => scroll(Infinity),
    Home: () => scroll(-Infinity),
  });
}

/** Scrolls the nearest pane that can go that way: one around `from`, or else the main one. */
export function scrollPane(pages: number, from: Element | null = null): void {
  const main = MAIN_PANES.map((selector) => document.querySelector(selector)).find(Boolean) ?? null;
  const own = panesAround(from);
  for (const pane of own.length > 0 ? own : panesAround(main)) {
    const [before, most] = [pane.scrollTop, pane.scrollHeight];
    pane.scrollTop += Math.max(-most, Math.min(most, pages * pane.clientHeight));
    if (pane.scrollTop !== before) return;
  }
}

/** The innermost first. */
function panesAround(element: Element | null): Element[] {
  if (!element) return [];
  const scrolls = element === document.scrollingElement || getComputedStyle(element).overflowY === "auto";
  const outer = panesAround(element.parentElement);
  return scrolls && element.scrollHeight > element.clientHeight ? [element, ...outer] : outer;
}
