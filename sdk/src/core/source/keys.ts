/**
 * Finds where a field of an object literal is written. Values carry no position at run time, so
 * this scans the text. It only decides where a message points.
 */

import type { Location } from "../wire";
import { loadedUserFiles, locateOffset, projectPath, sourceLines } from "./frames";

export type FieldPath = readonly (string | number)[];

/** As in `calls[0].request`. */
export function fieldLabel(path: FieldPath): string {
  return path
    .map((part, index) => (typeof part === "number" ? `[${part}]` : index ? `.${part}` : part))
    .join("");
}

interface Key {
  /** The enclosing keys and indexes, then its own name. */
  path: string[];
  file: string;
  offset: number;
}

interface Bracket {
  token: string;
  /** The key or index whose value is being read. */
  member: string | undefined;
}

const TOKEN = new RegExp(
  [
    /\/\/.*|\/\*[\s\S]*?\*\//,
    /"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\[\s\S]|[^`\\])*`/,
    /(?<=[:(,=]\s*)\/(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\\n])+\//,
    /[\w$]+|\S/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);

const keysByFile = new Map<string, Key[]>();

function keysOf(file: string): Key[] {
  const keys = keysByFile.get(file) ?? scan(file);
  keysByFile.set(file, keys);
  return keys;
}

function scan(file: string): Key[] {
  const text = sourceLines(file).join("\n");
  const tokens = [...text.matchAll(TOKEN)].filter(([token]) => !/^\/[/*]/.test(token));
  const keys: Key[] = [];
  const open: Bracket[] = [];
  for (const [index, { 0: token, index: offset }] of tokens.entries()) {
    const inner = open.at(-1);
    if ("{[(".includes(token)) {
      open.push({ token, member: token === "[" ? "0" : undefined });
    } else if ("}])".includes(token)) {
      open.pop();
    } else if (token === "," && inner) {
      inner.member = inner.token === "[" ? String(Number(inner.member) + 1) : undefined;
    } else if (inner?.token === "{" && isKey(tokens[index - 1]?.[0], token, tokens[index + 1]?.[0])) {
      inner.member = token.replace(/^["']|["']$/g, "");
      const path = open.flatMap((bracket) => bracket.member ?? []);
      keys.push({ path, file, offset });
    }
  }
  return keys;
}

function isKey(before = "", token = "", after = ""): boolean {
  return /^([{,]|async)$/.test(before) && /^[\w$"']/.test(token) && /^[:,}(]$/.test(after);
}

function endsWith(whole: readonly string[], end: readonly string[]): boolean {
  return end.length <= whole.length && end.every((part, index) => part === whole.at(index - end.length));
}

/** Where `path` is written in the argument of the call at `call`, else the nearest known place. */
export function locateField(call: Location | null, path: FieldPath): Location | null {
  if (!call) return null;
  for (let wanted = path.map(String); wanted.length > 0; wanted = wanted.slice(0, -1)) {
    const key = inCall(call, wanted) ?? elsewhere(call, wanted);
    if (key) return locateOffset(key.file, sourceLines(key.file).join("\n"), key.offset);
  }
  return call;
}

function inCall(call: Location, wanted: string[]): Key | undefined {
  const above = sourceLines(call.file).slice(0, call.line - 1);
  const start = above.reduce((offset, line) => offset + line.length + 1, call.column - 1);
  return keysOf(call.file).find((key) => key.offset >= start && endsWith(key.path, wanted));
}

/** A part of the argument may be a constant of its own. Only a match without a rival counts. */
function elsewhere(call: Location, wanted: string[]): Key | undefined {
  const files = new Set([call.file, ...loadedUserFiles().map(projectPath)]);
  const [best, rival] = [...files]
    .flatMap(keysOf)
    .filter((key) => endsWith(wanted, key.path))
    .sort((a, b) => b.path.length - a.path.length);
  return best?.path.length === rival?.path.length ? undefined : best;
}
