/** The images, fonts and stylesheets that a session's pages loaded, for replays with no network. */

import type { Response } from "playwright-core";

const KINDS = new Set(["image", "font", "stylesheet"]);
/** Bytes of one file, and characters of all that are kept. */
export const FILE_LIMIT: number = 1024 * 1024;
const TOTAL_LIMIT = 32 * 1024 * 1024;

const CSS_URL = /url\(\s*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"')]+))\s*\)/g;

export const withoutFragment = (address: string): string => address.replace(/#.*/s, "");

/** Replaces each `url()` for which `replace` has an answer. */
export function replaceCssUrls(css: string, replace: (url: string) => string | undefined): string {
  return css.replace(CSS_URL, (whole, double?: string, single?: string, bare?: string) => {
    const url = double ?? single ?? bare ?? "";
    const replacement = /^(data:|#)/.test(url) ? undefined : replace(url);
    return replacement === undefined ? whole : `url("${replacement}")`;
  });
}

/** A stylesheet with the files that it names inlined. Every page that links it needs the same. */
export interface Sheet {
  /** Its text, as JSON. */
  json: Uint8Array;
  /** What was known of each file that it names. */
  files: Map<string, string | undefined>;
}

export class Assets {
  /** Each is called with the URL of a file that has arrived. */
  readonly listeners = new Set<(url: string) => void>();
  /** A stylesheet's text or another file's data URL, the least recently loaded first. */
  readonly #byUrl = new Map<string, string>();
  /** What the server said of the version that is kept, by URL. */
  readonly #versions = new Map<string, string>();
  readonly #sheets = new Map<string, Sheet>();
  /** Of all that were made since that was last emptied. */
  #sheetsSize = 0;
  #size = 0;

  get(url: string): string | undefined {
    return this.#byUrl.get(url);
  }

  sheet(url: string): Sheet | undefined {
    const known = this.#sheets.get(url);
    if (known?.files.entries().every(([file, content]) => this.get(file) === content)) return known;
    const css = this.get(url);
    if (css === undefined) return undefined;
    const files: Sheet["files"] = new Map();
    const text = replaceCssUrls(css, (address) => {
      const content = this.get(withoutFragment(address));
      files.set(withoutFragment(address), content);
      return content?.startsWith("data:") ? content : undefined;
    });
    const sheet = { json: Buffer.from(JSON.stringify(text)), files };
    this.#sheetsSize += sheet.json.length;
    if (this.#sheetsSize > TOTAL_LIMIT) {
      this.#sheets.clear();
      this.#sheetsSize = sheet.json.length;
    }
    this.#sheets.set(url, sheet);
    return sheet;
  }

  async keep(response: Response): Promise<void> {
    const kind = response.request().resourceType();
    const headers = response.headers();
    if (!KINDS.has(kind) || !response.ok() || Number(headers["content-length"]) > FILE_LIMIT) return;
    // The page knows the file by the URL that it asked for.
    let request = response.request();
    for (let earlier = request.redirectedFrom(); earlier; earlier = earlier.redirectedFrom())
      request = earlier;
    // The browser's cache repeats a response with its date, and asking for each body again is slow.
    const version = headers.date && JSON.stringify([response.url(), headers]);
    if (version && this.#versions.get(request.url()) === version) return;
    // A page that has moved on no longer has the body.
    const body = await response.body().catch(() => undefined);
    if (!body?.length || body.length > FILE_LIMIT) return;
    const type = /^[\w.+-]+\/[\w.+-]+/.exec(headers["content-type"] ?? "")?.[0] ?? "application/octet-stream";
    const content =
      kind === "stylesheet"
        ? replaceCssUrls(body.toString(), (url) => URL.parse(url, response.url())?.href)
        : `data:${type};base64,${body.toString("base64")}`;
    this.#set(request.url(), content);
    if (version) this.#versions.set(request.url(), version);
  }

  #set(url: string, content: string): void {
    this.#delete(url);
    this.#byUrl.set(url, content);
    this.#size += content.length;
    for (const oldest of this.#byUrl.keys()) {
      if (this.#size <= TOTAL_LIMIT) break;
      this.#delete(oldest);
    }
    for (const listener of this.listeners) listener(url);
  }

  #delete(url: string): void {
    this.#size -= this.#byUrl.get(url)?.length ?? 0;
    this.#byUrl.delete(url);
    this.#versions.delete(url);
    this.#sheets.delete(url);
  }
}
