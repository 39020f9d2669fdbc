/**
 * Which modules a worker has loaded only for other specs. A module is read once, for whichever spec
 * comes first, so the reads alone would tie each spec to all that ran before it.
 */

import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import type { Resolve } from "./internals";

const SPECIFIER = /\b(?:from|import|require)\s*\(?\s*(["'`])([^"'`\n]+)\1/g;
const COMPUTED = /\b(?:import|require)\s*\((?!\s*(["'])[^"'\n]*\1\s*[,)])|\bcreateRequire\b/;
const CLOCK_WORDS = [/\bforkspec\b/, /\bclock\b/];
const SCRIPT = /\.[cm]?[jt]sx?$/;

interface Imports {
  files: string[];
  /** Whether it may load others. */
  isOpen: boolean;
  /** Those of `CLOCK_WORDS` that it has. */
  words: RegExp[];
}

export class ModuleGraph {
  /** Playwright's own, which knows tsconfig's paths. */
  resolveFirst: Resolve | undefined;
  readonly #imports = new Map<string, Imports>();

  /** What `others` lead to, and `own` can't. In doubt, only those specs: no spec may import another. */
  onlyFor(others: readonly string[], own: readonly string[]): string[] {
    const needed = this.#reach(own);
    const isOpen = [...needed].some((file) => this.#importsOf(file).isOpen);
    return [...(isOpen ? others : this.#reach(others))].filter((file) => !needed.has(file));
  }

  /** Whether these, with all that they lead to, may use `forkspec.clock`. */
  mentionClock(files: readonly string[]): boolean {
    const found = [...this.#reach(files)].flatMap((file) => this.#importsOf(file).words);
    return CLOCK_WORDS.every((word) => found.includes(word));
  }

  #reach(files: readonly string[]): Set<string> {
    const found = new Set(files);
    for (const file of found) for (const next of this.#importsOf(file).files) found.add(next);
    return found;
  }

  #importsOf(file: string): Imports {
    let imports = this.#imports.get(file);
    if (!imports) {
      const text = SCRIPT.test(file) && existsSync(file) ? readFileSync(file, "utf8") : "";
      const found = Array.from(text.matchAll(SPECIFIER), (match) => this.#resolve(file, match[2] ?? ""));
      const files = found.flatMap((it) => it ?? []).filter((it) => !it.includes("/node_modules/"));
      const words = CLOCK_WORDS.filter((word) => word.test(text));
      imports = {
        files,
        words,
        isOpen: COMPUTED.test(text) || found.includes(undefined) || !this.resolveFirst,
      };
      this.#imports.set(file, imports);
    }
    return imports;
  }

  /** Nothing if it may be a file of the project's that can't be found from here. */
  #resolve(importer: string, specifier: string): string[] | undefined {
    if (isBuiltin(specifier)) return [];
    const { resolve } = createRequire(importer);
    try {
      return [realpathSync(this.resolveFirst?.(importer, specifier) ?? resolve(specifier))];
    } catch {
      // It is a package that only `import` can load, a file of types, or no import at all.
      const name = /^(@[^/]+\/)?[^/]+/.exec(specifier)?.[0] ?? "";
      const folders = specifier.startsWith(".") ? [] : (resolve.paths(name) ?? []);
      const installed = folders.map((folder) => `${folder}/${name}`).find(existsSync);
      const isOwn =
        specifier.startsWith("#") || (installed && !realpathSync(installed).includes("/node_modules/"));
      return isOwn ? undefined : [];
    }
  }
}
