/** Playwright never calls a function that is written as a string, so it is given a real one. */

import { attempt } from "../../core/objects";

const LEADING_COMMENTS = /^(\s|\/\/.*|\/\*[\s\S]*?\*\/)*/;
const KEYWORD = /^(async\s+)?function\b\s*(\*?)\s*[^\s(]*/;

/** Any other string stays an expression, even one whose value is a function. */
export function asPageFunction(code: unknown): unknown {
  const source = typeof code === "string" ? functionSource(code) : undefined;
  // Playwright sends a function's text to the page, and never runs it here.
  return source === undefined ? code : Object.assign(() => {}, { toString: () => `(${source}\n)` });
}

export function functionSource(code: string): string | undefined {
  let source = code.replace(LEADING_COMMENTS, "").trimEnd();
  while (source.endsWith(";")) source = source.slice(0, -1).trimEnd();
  const inner = /^\((.*)\)$/s.exec(source)?.[1];
  if (inner !== undefined && parses(`[${inner}\n]`)) return functionSource(inner);
  const declared = KEYWORD.test(source) && parses(source.replace(KEYWORD, "$1function$2 named"));
  return declared || startsAsArrow(source) ? source : undefined;
}

function startsAsArrow(source: string): boolean {
  if (/^(async\s+)?[\p{ID_Continue}$]+\s*=>/u.test(source)) return true;
  const rest = source.replace(/^async\s*/, "");
  if (!rest.startsWith("(")) return false;
  return rest.matchAll(/\)\s*=>/g).some(({ index }) => parses(`function named${rest.slice(0, index)}) {}`));
}

export function parses(script: string): boolean {
  return attempt(() => new Function(script)) !== undefined;
}
