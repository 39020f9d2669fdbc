/** The texts that a screenshot shows, and where, so that the runner can paint over the secret ones. */

import type { Page } from "playwright-core";
import type { ShownText } from "../../core/wire";

export type Area = ShownText["area"];

/** Its lengths are in CSS pixels, from the corner of the document. */
export interface PageText {
  texts: (ShownText & { drawn: "plainly" | "dots" | "hidden" })[];
  /** What is on the screen. */
  view: Area;
  /** Where the boxes of elements count from. */
  scroll: { x: number; y: number };
  /** Below 1 where a phone shrinks a wide page. */
  zoom: number;
}

/** Those that draw a text of their own. */
const FIELDS = new Set(["INPUT", "TEXTAREA", "SELECT", "IMG"]);
const DRAWN_ATTRIBUTES = new Set(["placeholder", "alt", "label"]);

const STYLES = ["visibility", "overflow-x", "display"];

/** For a screenshot of the viewport. */
export async function readShownText(page: Page): Promise<ShownText[]> {
  const { texts, view } = await readPageText(page);
  const [x, y, width, height] = [view[0], view[1], view[2] - view[0], view[3] - view[1]];
  const fraction = (at: number, side: number): number => (side % 2 ? (at - y) / height : (at - x) / width);
  const shown = texts.map(({ text, area }) => ({ text, area: area.map(fraction) as Area }));
  return shown.filter(({ area }) => area.every(Number.isFinite));
}

/** It asks Chromium and not the page, and so sees into every frame and shadow tree. */
export async function readPageText(page: Page): Promise<PageText> {
  const session = await page.context().newCDPSession(page);
  const [{ documents, strings }, { visualViewport, cssVisualViewport: view, cssLayoutViewport }] =
    await Promise.all([
      session.send("DOMSnapshot.captureSnapshot", { computedStyles: STYLES }),
      session.send("Page.getLayoutMetrics"),
    ]).finally(() => void session.detach().catch(() => {}));
  const string = (index: number | undefined): string => strings[index ?? -1] ?? "";

  const unit = view.clientWidth / visualViewport.clientWidth;
  const areaOf = ([x = 0, y = 0, width = 0, height = 0]: number[] = []): Area =>
    [x, y, x + width, y + height].map((at) => at * unit) as Area;

  /** A text in a frame has the area of the whole frame. */
  const read = (number: number, frame?: Area): PageText["texts"] => {
    const document = documents[number];
    if (!document) return [];
    const { nodes, layout } = document;
    const byNode = (rare?: { index: number[]; value: number[] }): Map<number, number | undefined> =>
      new Map(rare?.index.map((node, at) => [node, rare.value[at]]));
    const [values, texts, frames] = [nodes.inputValue, nodes.textValue, nodes.contentDocumentIndex].map(
      byNode,
    );

    const chosen = new Map<number, string>();
    const parentOf = (node: number): number => nodes.parentIndex?.[node] ?? -1;
    for (const option of nodes.optionSelected?.index ?? []) {
      const label = string(nodes.nodeValue?.[option + 1]);
      chosen.set(parentOf(option), label).set(parentOf(parentOf(option)), label);
    }
    const drawnBy = (node: number): string[] => {
      if (!FIELDS.has(string(nodes.nodeName?.[node]))) return [];
      const attributes = (nodes.attributes?.[node] ?? []).map(string);
      const drawn = attributes.filter(
        (_, at) => at % 2 === 1 && DRAWN_ATTRIBUTES.has(attributes[at - 1] ?? ""),
      );
      return [string(values?.get(node) ?? texts?.get(node)), chosen.get(node) ?? "", ...drawn];
    };

    const isPassword = (node: number): boolean => {
      const attributes = (nodes.attributes?.[node] ?? []).map(string);
      const type = attributes.find((_, at) => at % 2 === 1 && attributes[at - 1] === "type");
      return string(nodes.nodeName?.[node]) === "INPUT" && type?.toLowerCase() === "password";
    };
    const boxes = new Map(layout.nodeIndex.map((node, at) => [node, at]));
    /** A long text may be cut off by its own element. */
    const clipped = (node: number, area: Area): Area => {
      const [parent, box = -1] = [parentOf(node), boxes.get(parentOf(node))];
      const [, overflow = "visible", display = ""] = (layout.styles[box] ?? []).map(string);
      const clips = overflow !== "visible" && /^((inline-)?(block|flex|grid)|table-cell)$/.test(display);
      if (nodes.nodeType?.[node] !== 3 || !clips || string(nodes.nodeName?.[parent]) === "BODY") return area;
      const [left, , right] = areaOf(layout.bounds[box]);
      return [Math.max(area[0], left), area[1], Math.min(area[2], right), area[3]];
    };

    return layout.nodeIndex.flatMap((node, at) => {
      const area = frame ?? clipped(node, areaOf(layout.bounds[at]));
      const inner = frames?.get(node);
      if (inner !== undefined) return read(inner, area);
      const own = [string(layout.text[at]), ...drawnBy(node)];
      const usual = string(layout.styles[at]?.[0]) === "hidden" ? "hidden" : "plainly";
      const dots = isPassword(node) ? string(values?.get(node)) : undefined;
      const shown = own.filter((text) => text.trim() !== "");
      return shown.map((text) => ({ text, area, drawn: text === dots ? "dots" : usual }));
    });
  };
  return {
    texts: read(0).filter(({ area }) => area.every(Number.isFinite)),
    view: [view.pageX, view.pageY, view.pageX + view.clientWidth, view.pageY + view.clientHeight],
    scroll: { x: cssLayoutViewport.pageX, y: cssLayoutViewport.pageY },
    zoom: view.scale,
  };
}
