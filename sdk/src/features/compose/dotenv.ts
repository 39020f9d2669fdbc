/** `.env` and `env_file`, by Compose's rules. A line may hold a secret, so no message quotes one. */

import { SuiteError } from "../../core/source/problem";
import { interpolate, type VariableScope } from "./interpolate";

const BLANK = /(?:\s+|#.*)*/y;
const NAME = /(?:export[^\S\n]+)?([\p{L}\p{N}_.[\]-]+)[^\S\n]*(?:([=:])[^\S\n]*|(?=\n|$))/uy;
const QUOTED = /"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'/sy;
const REST = /[^\n]*/y;
const ESCAPES: Record<string, string> = {
  a: "\x07",
  b: "\b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
  $: "$$",
};

/**
 * Adds to `found`, which has the values of earlier files. In a value, what `outer` knows wins over
 * those and over the file's earlier lines. With `raw`, values are taken as they stand.
 */
export function parseDotenv(
  text: string,
  file: string,
  outer: Omit<VariableScope, "fail">,
  found = new Map<string, string>(),
  raw = false,
): Map<string, string> {
  let [at, start] = [0, 0];
  const take = (pattern: RegExp): (string | undefined)[] => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    at += match?.[0].length ?? 0;
    return match ?? [];
  };
  const scope: VariableScope = {
    lookup: (name) => outer.lookup(name) ?? found.get(name),
    unset: outer.unset,
    fail(complaint, help) {
      const line = text.slice(0, start).split("\n").length;
      throw new SuiteError(`${file}: line ${line} ${complaint}`, help, { file, line, column: 1, text: null });
    },
  };
  const readValue = (): string => {
    if (raw) return take(REST)[0] ?? "";
    const [, double, single] = take(QUOTED);
    if (single !== undefined) return single.replace(/\\(.)/gs, (pair, next) => (next === "'" ? next : pair));
    if (double !== undefined) return interpolate(expandEscapes(double), scope);
    const [rest = ""] = take(REST);
    if (/^["']/.test(rest)) scope.fail("opens a quote that is never closed", "close it");
    return interpolate(rest.replace(/ #.*/s, "").trimEnd(), scope);
  };

  for (take(BLANK); at < text.length; take(BLANK)) {
    start = at;
    const [, name, equals] = take(NAME);
    if (name === undefined) scope.fail("is not NAME=value", "correct it, or begin it with #");
    const value = equals ? readValue() : outer.lookup(name);
    if (value !== undefined) found.set(name, value);
  }
  return found;
}

function expandEscapes(text: string): string {
  return text.replace(/\\(?:0([0-3][0-7]{2})|([abfnrtv$"\\]))/g, (_, octal?: string, letter = "") =>
    octal ? String.fromCharCode(Number.parseInt(octal, 8)) : (ESCAPES[letter] ?? letter),
  );
}
