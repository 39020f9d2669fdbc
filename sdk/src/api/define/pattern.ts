/** Turns a ready check's pattern into the syntax of Rust's `regex` crate. */

import type { Input } from "../../core/source/input";

const RUST_SPECIAL = /[\\.+*?()|[\]{}^$#&\-~]/g;
const PIECE =
  /\\u\{\w+\}|\\u\w{4}|\\x\w\w|\\[pP]\{[^}]*\}|\\c[a-zA-Z]|\\.|\(\?<?[=!]|\{\d+(?:,\d*)?\}|\[\^?\]?|./gsu;

export function logPattern(input: Input): string {
  if (typeof input.value === "string") {
    if (/[\r\n]/.test(input.value)) input.fail("spans lines", "the pattern is tried on each line by itself");
    return literal(input.string());
  }
  if (!(input.value instanceof RegExp)) input.expected("a string or a regular expression");
  const { source, flags } = input.value;
  const refuse = (what: string): never =>
    input.fail(`uses ${what}, which ready checks don't support`, "write the pattern without it");
  if (flags.includes("v")) refuse("the v flag");
  const inline = flags.replace(/[^ims]/g, "");
  const body = translate(source, flags.includes("u"), refuse);
  return (inline ? `(?${inline})` : "") + (flags.includes("y") ? `^(?:${body})` : body);
}

function literal(text: string): string {
  return text.replace(RUST_SPECIAL, "\\$&");
}

function translate(source: string, unicode: boolean, refuse: (what: string) => never): string {
  let inClass = false;
  return source.replace(PIECE, (piece: string, offset: number) => {
    if (piece.startsWith("\\")) return translateEscape(piece, inClass, unicode, refuse);
    if (inClass) {
      inClass = !piece.endsWith("]");
      // Rust nests classes, reads &&, ~~ and -- in one as set operators, and refuses [\w-.].
      if (piece !== "-") return piece.replace(/[[&~]/, "\\$&");
      const [before, after] = [source.slice(0, offset), source.slice(offset + 1)];
      return /(-|\\[dsw])$/i.test(before) || /^\\[dsw]/i.test(after) ? "\\-" : piece;
    }
    if (piece === "[]") return "[^\\s\\S]";
    if (piece === "[^]") return "[\\s\\S]";
    if (piece.startsWith("(?")) refuse("a look-ahead or look-behind");
    inClass = piece.startsWith("[");
    return /^[{}\]]$/.test(piece) ? `\\${piece}` : piece;
  });
}

function translateEscape(
  piece: string,
  inClass: boolean,
  unicode: boolean,
  refuse: (what: string) => never,
): string {
  const name = piece.slice(1);
  if (/^[1-9k]$/.test(name)) refuse("a back-reference");
  if (name === "0") return "\\x00";
  if (name === "b" && inClass) return "\\x08";
  if (/^c.$/.test(name)) return `\\x{${(name.charCodeAt(1) % 32).toString(16)}}`;
  if (/^([bBdDsSwWfnrtv]|x\w\w|u\w{4})$/.test(name) || (unicode && name.length > 2)) return piece;
  // JavaScript reads any other escape as the character itself; Rust gives \< and \A a meaning.
  return literal(name);
}
