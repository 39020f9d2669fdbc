/** Scrolls the timeline to the chosen event, and to the part of its op that matters. */

import { CHOSEN_MARKS } from "../payload/marks";

/** Pixels that are left free under it. */
const MARGIN = 28;
const HIGHLIGHTS = [...CHOSEN_MARKS, ".note.chosen", ".tone-failed"];
const USER_ACTIONS = ["wheel", "keydown", "pointerdown"];

/** Moves no further than it must. The chosen row sticks to the top, so it stays in view as well. */
export function revealHighlight(list: HTMLElement): void {
  const row = list.querySelector<HTMLElement>(".row[aria-current]");
  if (!row) return;
  row.scrollIntoView({ block: "nearest" });
  const details = row.parentElement?.querySelector(":scope > .details");
  const highlight = HIGHLIGHTS.map((selector) => details?.querySelector(selector)).find(Boolean);
  if (!highlight) return;
  // A highlight may be taller than the box that it scrolls in, or than the list.
  const box = (highlight.closest(".scrolls") ?? highlight).getBoundingClientRect();
  const [own, outer] = [highlight.getBoundingClientRect(), list.getBoundingClientRect()];
  const below = Math.min(own.bottom, box.bottom) + MARGIN - Math.min(outer.bottom, innerHeight);
  const room = Math.max(own.top, box.top) - outer.top - row.offsetHeight;
  list.scrollTop += Math.min(Math.max(below, 0), room);
}

/**
 * Puts the chosen op near the top. The verdict above it grows as its attachments are read, so this
 * holds until the user acts, or the returned function is called.
 */
export function holdInView(list: HTMLElement): () => void {
  const place = (): void => {
    const op = list.querySelector(".row[aria-current]")?.closest(".op");
    if (!op) return;
    list.scrollTop +=
      op.getBoundingClientRect().top - list.getBoundingClientRect().top - list.clientHeight / 4;
    revealHighlight(list);
  };
  place();
  const observer = new ResizeObserver(place);
  observer.observe(list);
  const release = (): void => {
    observer.disconnect();
    for (const action of USER_ACTIONS) removeEventListener(action, release, true);
  };
  for (const action of USER_ACTIONS) addEventListener(action, release, true);
  return release;
}
