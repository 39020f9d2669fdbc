/** Finds the functions whose text a page has asked for, as with `String(handler)`. */

import { unwatched } from "../../core/reads/journal";

const TAKE = `Symbol.for("forkspec.shown")`;

/** Runs in each document, before its own scripts. */
export const WATCH_SHOWN = `{
  const shown = new Set(), { apply } = Reflect;
  Function.prototype.toString = new Proxy(Function.prototype.toString, {
    apply(original, self) {
      const text = apply(original, self, []);
      if (!text.endsWith("[native code] }")) shown.add(text);
      return text;
    },
  });
  const take = () => { const all = [...shown]; shown.clear(); return all; };
  Object.defineProperty(globalThis, ${TAKE}, { value: take });
}`;

/** Gives the texts that were asked for since the last time. */
export const TAKE_SHOWN = `globalThis[${TAKE}]()`;

/** Where the texts are in the script that is kept at `source`. */
export function placesOf(texts: string[], source: string): [number, number][] {
  const script = texts.length > 0 ? unwatched.readFileSync(source, "utf8") : "";
  return texts.flatMap((text) => {
    const places: [number, number][] = [];
    for (let at = script.indexOf(text); at >= 0; at = script.indexOf(text, at + 1)) {
      places.push([at, at + text.length]);
    }
    return places;
  });
}
