/**
 * Lays out JSON, or a value as JavaScript prints it, one member a line and each with its path.
 * It works on the text: a body may be cut short, and parsing would round its large numbers.
 */

export interface Line {
  /** Of the value that begins or ends on this line. */
  path: string[];
  /** As written, with its quotes. */
  key: string | null;
  /** A whole primitive, or a bracket. */
  text: string;
  closes: boolean;
  comma: boolean;
}

const DEEPEST = 64;
const ESCAPE = /\\(?:(u\{[\da-f]{1,5}\}|u[\da-fA-F]{4}|x[\da-fA-F]{2})|(.))/gs;
const CONTROLS: Record<string, string> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };
const TOKEN =
  /\s*("(?:[^"\\]|\\.?)*"?|'(?:[^'\\]|\\.?)*'?|`(?:[^`\\]|\\.?)*`?|\[(?:Object|Array|Function|Circular)[^\]]*\]|\{\s*\}|\[\s*\]|[{}[\],:]|\d{4}-[\d-]+T[\d:.]+Z|[^\s{}[\],:"'`][^{}[\],:"'`]*)/gsy;

/** Null for text that is no object or array. `isCut` allows it to stop anywhere. */
export function layOut(text: string, isCut: boolean): Line[] | null {
  if (!/^\s*[[{]/.test(text)) return null;
  const tokens = Array.from(text.matchAll(TOKEN), (match) => (match[1] ?? "").trimEnd());
  const lines: Line[] = [];
  const open: { path: string[]; closer: string; members: number }[] = [];
  let expectsValue = true;
  for (let at = 0; at < tokens.length; at++) {
    const parent = open.at(-1);
    const last = lines.at(-1);
    let token = tokens[at] ?? "";
    if (parent && token === parent.closer) {
      lines.push({ path: parent.path, key: null, text: token, closes: true, comma: false });
      open.pop();
      expectsValue = false;
    } else if (token === "," && last && parent && !expectsValue) {
      last.comma = expectsValue = true;
    } else {
      let key: string | null = null;
      if (parent?.closer === "}") {
        if (tokens[at + 1] !== ":" && at + 1 < tokens.length) return null;
        key = token;
        at += 2;
        token = tokens[at] ?? "";
      }
      if (!expectsValue || /^[,:\]}]$/.test(token) || open.length > DEEPEST) return null;
      const path = parent ? [...parent.path, key === null ? String(parent.members++) : unquote(key)] : [];
      lines.push({ path, key, text: token, closes: false, comma: false });
      expectsValue = token === "{" || token === "[";
      if (expectsValue) open.push({ path, closer: token === "{" ? "}" : "]", members: 0 });
    }
  }
  return open.length === 0 || isCut ? lines : null;
}

/** The text of a string literal. Anything else is given back. */
export function unquote(literal: string): string {
  if (!/^(["'`]).*\1$/s.test(literal)) return literal;
  return literal.slice(1, -1).replace(ESCAPE, (_, digits: string | undefined, character: string) => {
    if (digits) return String.fromCodePoint(Number.parseInt(digits.replace(/[ux{}]/g, ""), 16));
    return CONTROLS[character] ?? character;
  });
}
