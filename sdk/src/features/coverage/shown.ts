/** Finds the functions whose text a page has asked for, as with `String(handler)`. */

import { unwatched } from "../../core/reads/journal";

/** The binding through which a page tells of each, at once, since it may be gone by the test's end. */
export const TELL_SHOWN = "__forkspecShown";

/** Runs in each document, before its own scripts. A test inherits what its ancestors have told. */
export const WATCH_SHOWN = `{
  const shown = new Set(), { apply } = Reflect, tell = globalThis.${TELL_SHOWN};
  delete globalThis.${TELL_SHOWN};
  Function.prototype.toString = new Proxy(Function.prototype.toString, {
    apply(original, self) {
      const text = apply(original, self, []);
      if (!text.endsWith("[native code] }") && shown.size < shown.add(text).size) tell?.(text);
      return text;
    },
  });
}`;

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
