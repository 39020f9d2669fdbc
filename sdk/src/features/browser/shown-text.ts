/** The texts that a screenshot shows, and where, so that the runner can paint over the secret ones. */

import type { Page } from "playwright-core";
import type { ShownText } from "../../core/wire";

type Area = ShownText["area"];

/** Those that draw a text of their own. */
const FIELDS = new Set(["INPUT", "TEXTAREA", "SELECT", "IMG"]);
const DRAWN_ATTRIBUTES = new Set(["placeholder", "alt", "label"]);

/** It asks Chromium and not the page, and so sees into every frame and shadow tree. */
export async function readShownText(page: Page): Promise<ShownText[]> {
  const session = await page.context().newCDPSession(page);
  const [{ documents, strings }, { visualViewport: view }] = await Promise.all([
    session.send("DOMSnapshot.captureSnapshot", { computedStyles: [] }),
    session.send("Page.getLayoutMetrics"),
  ]).finally(() => void session.detach().catch(() => {}));
  const string = (index: number | undefined): string => strings[index ?? -1] ?? "";

  const areaOf = ([x = 0, y = 0, width = 0, height = 0]: number[] = []): Area => [
    (x - view.pageX) / view.clientWidth,
    (y - view.pageY) / view.clientHeight,
    (x + width - view.pageX) / view.clientWidth,
    (y + height - view.pageY) / view.clientHeight,
  ];

  /** A text in a frame has the area of the whole frame. */
  const read = (number: number, frame?: Area): ShownText[] => {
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

    return layout.nodeIndex.flatMap((node, at) => {
      const area = frame ?? areaOf(layout.bounds[at]);
      const inner = frames?.get(node);
      if (inner !== undefined) return read(inner, area);
      const own = [string(layout.text[at]), ...drawnBy(node)];
      return own.filter((text) => text.trim() !== "").map((text) => ({ text, area }));
    });
  };
  return read(0).filter(({ area }) => area.every(Number.isFinite));
}
