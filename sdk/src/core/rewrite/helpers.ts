/**
 * Rewritten code differs from its source only by calls of helpers, each of which reads as if it gave
 * back its last argument. So taking them out again leaves code that can run anywhere.
 */

/** The global that holds them. wrapping/runtime.ts defines it. */
export const HELPERS = "__forkspec";

/** Added to the name of a script that is imported as text or as a file, which is not to be rewritten. */
export const AS_DATA = "?forkspec-data";

const SITE = String.raw`"(\w+\.\d+)"`;
const FIRST_SITE = new RegExp(String.raw`${HELPERS}\.(?:begin|result)\(${SITE}`);
const BEGIN = new RegExp(String.raw`\s*${HELPERS}\.begin\(${SITE}\);(\s*(?=\}))?`, "g");
const TYPEOF_GUARD = new RegExp(
  String.raw`${HELPERS}\.plain\(typeof ([\w$]+) [^?]+\? (?:void 0|undefined) : \1\)`,
  "g",
);
const OPENING = String.raw`${HELPERS}\.\w+\((?:(?:\d+|"[\w.]+"), ?)?`;
const ANY_CALL = new RegExp(OPENING, "g");
/** Around a path such as `a.b("c").d`, which needs no parentheses. */
const SIMPLE_CALL = new RegExp(
  String.raw`${OPENING}([A-Za-z_$](?:[\w$.#]|\((?:[\w$., ]|"[^"\\]*")*\))*)\)`,
  "g",
);

export function isRewritten(code: string): boolean {
  return code.includes(`${HELPERS}.`);
}

/** The site of the function whose text this is. */
export function siteIn(code: string): string | undefined {
  return FIRST_SITE.exec(code)?.[1];
}

/** For code, and for the engine's messages, which quote code. Some parentheses may be left. */
export function withoutHelpers(text: string): string {
  if (!isRewritten(text)) return text;
  let rest = text.replace(BEGIN, "").replace(TYPEOF_GUARD, "$1");
  for (let before = ""; before !== rest; ) {
    before = rest;
    rest = rest.replace(SIMPLE_CALL, (call, path) => (isRewritten(path) ? call : path));
  }
  return rest.replace(ANY_CALL, "(");
}
