/** Which tests a search finds. */

import type { TestEntry } from "./record";

/** `reading.ts:41`, perhaps with its folders, a column, or the brackets of a stack's frame. */
const PLACE = /^\(?(.+?):(\d*)(?::\d*)?\)?$/;

/** Each word must be in the test's text, or name one of its lines. */
export function searchFor(query: string): (test: TestEntry) => boolean {
  const words = query.toLowerCase().split(/\s+/);
  return (test) => {
    const text = [test.name, test.id, test.file, test.headline, test.group, test.tags]
      .join(" ")
      .toLowerCase();
    return words.every((word) => text.includes(word) || hasPlace(test, word));
  };
}

function hasPlace(test: TestEntry, word: string): boolean {
  const [, name, line] = PLACE.exec(word) ?? [];
  if (name === undefined) return false;
  return Object.entries(test.lines).some(([file, lines]) => {
    const path = file.toLowerCase();
    const isNamed = `/${path}`.endsWith(`/${name}`) || name.endsWith(`/${path}`);
    return isNamed && (line === "" || lines.includes(Number(line)));
  });
}
