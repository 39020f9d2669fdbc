/** Playwright's modules, which are large, and so are loaded on first use. */

export function playwright(): typeof import("playwright-core") {
  return require("playwright-core");
}

export interface SelectorPart {
  /** Its engine, such as `css` or `internal:role`. */
  name: string;
  source: string;
}

export interface Tolerance {
  threshold?: number;
  maxDiffPixels?: number;
  maxDiffPixelRatio?: number;
}

export interface Mismatch {
  errorMessage: string;
  diff?(): Buffer;
}

interface Internals {
  iso: {
    parseSelector(selector: string): { parts: SelectorPart[] };
    stringifySelector(selector: { parts: SelectorPart[] }): string;
    parseAttributeSelector(
      source: string,
      allowUnquoted: true,
    ): { name: string; attributes: { name: string; value: unknown }[] };
  };
  utils: {
    getComparator(
      type: "image/png",
    ): (actual: Buffer, expected: Buffer, options: Tolerance) => Mismatch | null;
  };
}

/** They are not public, which is one reason why Playwright is pinned. */
export function internals(): Internals {
  return require("playwright-core/lib/coreBundle");
}
