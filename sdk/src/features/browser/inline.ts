/** Puts the files that a page loaded into its rrweb events. */

import { type Assets, replaceCssUrls, withoutFragment } from "./assets";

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

  /** The JSON of linked stylesheets. Until the event is written, `[index]` stands for each. */
  readonly #sheets: Uint8Array[] = [];

  constructor(private readonly assets: Assets) {}

  /** The JSON of the event that was last rewritten, or that holds the last late changes. */
  write(event: object): (string | Uint8Array)[] {
    const sheets = this.#sheets.splice(0);
    const line = `${JSON.stringify(event)}\n`;
    if (sheets.length === 0) return [line];
    // In a string the quotes would be escaped, and the recorder gives no attribute an array.
    const parts = line.split(/"_cssText":\[(\d+)\]/);
    return parts.map((part, index) => {
      if (index % 2) return sheets[Number(part)] ?? "null";
      return index < parts.length - 1 ? `${part}"_cssText":` : part;
    });
  }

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
    const lack = (url: string): void => {
      if (/^(https?|blob):/.test(url)) urls.add(url);
    };
    const load = (address: string): string | undefined => {
      const content = this.assets.get(withoutFragment(address));
      if (content === undefined) lack(withoutFragment(address));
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
    for (const name of ["_cssText", "style"]) {
      const inlined = text(name) && replaceCssUrls(text(name), loadData);
      if (inlined !== text(name)) changed[name] = inlined;
    }
    // The recorder leaves these out, and can't read those of another origin.
    const isLinked = tag === "link" && /\bstylesheet\b/i.test(text("rel")) && !text("_cssText");
    const sheet = isLinked && load(text("href")) && this.assets.sheet(withoutFragment(text("href")));
    if (sheet) {
      changed._cssText = [this.#sheets.push(sheet.json) - 1];
      for (const [url, content] of sheet.files) if (content === undefined) lack(url);
    }
    if (urls.size > 0) this.#waiting.set(id, { attributes: { ...attributes }, urls });
    return changed;
  }
}
