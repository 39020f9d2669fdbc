/** Puts the files that a page loaded into its rrweb events. */

import { type Assets, replaceCssUrls } from "./assets";

type Attributes = Record<string, unknown>;

interface Node {
  id: number;
  tagName?: string;
  attributes?: Attributes;
  childNodes?: Node[];
}

export interface AttributeChange {
  id: number;
  attributes: Attributes;
}

/** The parts of a full snapshot or a mutation that can name a file. */
export interface EventData {
  node?: Node;
  adds?: { node: Node }[];
  attributes?: AttributeChange[];
}

/** Works on one document. A file that arrives after its element is sent as a later change. */
export class Inliner {
  readonly #tags = new Map<number, string>();
  /** The attributes as recorded, and the files that they still lack, by element. */
  readonly #waiting = new Map<number, { attributes: Attributes; urls: Set<string> }>();

  constructor(private readonly assets: Assets) {}

  rewrite(data: EventData): void {
    const nodes = [...(data.node ? [data.node] : []), ...(data.adds ?? []).map(({ node }) => node)];
    for (const { id, tagName, attributes, childNodes } of nodes) {
      if (tagName === "img" || tagName === "link") this.#tags.set(id, tagName);
      if (attributes) Object.assign(attributes, this.#inline(id, attributes));
      for (const child of childNodes ?? []) nodes.push(child);
    }
    for (const { id, attributes } of data.attributes ?? []) {
      const replaced = Object.keys(attributes).some((name) => this.#waiting.get(id)?.attributes[name]);
      if (replaced || "_cssText" in attributes) this.#waiting.delete(id);
      Object.assign(attributes, this.#inline(id, attributes));
    }
  }

  /** The changes that the files which have arrived since make possible. */
  lateChanges(): AttributeChange[] {
    const ready = [...this.#waiting].filter(([, { urls }]) =>
      urls.values().some((url) => this.assets.get(url)),
    );
    return ready.map(([id, { attributes }]) => {
      this.#waiting.delete(id);
      return { id, attributes: this.#inline(id, attributes) };
    });
  }

  /** The attributes that differ once files are inlined. */
  #inline(id: number, attributes: Attributes): Attributes {
    const urls = new Set<string>();
    const load = (address: string): string | undefined => {
      const url = address.replace(/#.*/s, "");
      const content = this.assets.get(url);
      if (content === undefined && /^(https?|blob):/.test(url)) urls.add(url);
      return content;
    };
    const loadData = (url: string): string | undefined => {
      const content = load(url);
      return content?.startsWith("data:") ? content : undefined;
    };
    const text = (name: string): string => (typeof attributes[name] === "string" ? attributes[name] : "");
    const changed: Attributes = {};
    const tag = this.#tags.get(id);

    if (tag === "img") {
      const candidates = [...text("srcset").split(/,?\s+/), text("src")];
      const src = candidates.map(loadData).find(Boolean);
      if (src) {
        Object.assign(changed, { src }, text("srcset") && { srcset: "" });
        urls.clear();
      }
    }
    // The recorder can't read a stylesheet of another origin.
    const linked = tag === "link" && /\bstylesheet\b/i.test(text("rel")) ? load(text("href")) : undefined;
    for (const [name, css] of Object.entries({
      _cssText: text("_cssText") || linked,
      style: text("style"),
    })) {
      const inlined = css && replaceCssUrls(css, loadData);
      if (inlined && inlined !== attributes[name]) changed[name] = inlined;
    }
    if (urls.size > 0) this.#waiting.set(id, { attributes: { ...attributes }, urls });
    return changed;
  }
}
