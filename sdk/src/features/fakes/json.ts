/** What `JSON.parse` leaves out: where things are, and the digits of long numbers. */

import type { FieldPath } from "../../core/source/keys";

const { rawJSON } = JSON as unknown as { rawJSON(text: string): unknown };

/** An integer that a double would round keeps its digits, for `JSON.stringify`. */
export function parseExactly(text: string): unknown {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value: unknown, context?: { source?: string }) => {
    const source = context?.source ?? "";
    return /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? rawJSON(source) : value;
  });
}

const SPACE = /[ \t\r\n]*/y;
// biome-ignore lint/suspicious/noControlCharactersInRegex: JSON forbids them in a string
const PLAIN = /[^"\\\0-\x1f]*/y;
const ESCAPE = /\\(["\\/bfnrt]|u[0-9a-fA-F]{4})/y;
const SCALAR = /true|false|null|-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?/y;

/** The offset of the value at `wanted`, or of the first mistake. Null if there is neither. */
export function findInJson(text: string, wanted: FieldPath | null): number | null {
  let at = 0;
  const take = (pattern: RegExp): boolean => {
    pattern.lastIndex = at;
    const found = pattern.test(text);
    if (found) at = pattern.lastIndex;
    return found;
  };
  const mark = (char: string): boolean => take(SPACE) && text[at] === char && ++at > 0;
  const string = (): boolean => {
    if (!mark('"')) return false;
    while (take(PLAIN) && take(ESCAPE));
    return text[at] === '"' && ++at > 0;
  };
  // Each gives false to stop at `at`. `rest` is null off the wanted path.
  const members = (close: string, rest: FieldPath | null): boolean => {
    if (mark(close)) return true;
    for (let index = 0; ; index++) {
      let key: string | number = index;
      if (close === "}") {
        const start = at;
        if (!string()) return false;
        key = JSON.parse(text.slice(start, at));
        if (!mark(":")) return false;
      }
      if (!value(rest?.[0] === key ? rest.slice(1) : null)) return false;
      if (!mark(",")) return mark(close);
    }
  };
  const value = (rest: FieldPath | null): boolean => {
    take(SPACE);
    if (rest?.length === 0) return false;
    if (mark("{")) return members("}", rest);
    if (mark("[")) return members("]", rest);
    return text[at] === '"' ? string() : take(SCALAR);
  };
  return value(wanted) && take(SPACE) && at === text.length ? null : at;
}
