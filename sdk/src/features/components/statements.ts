/**
 * Splits a SQL script as psql does. Run one by one, statements such as CREATE INDEX CONCURRENTLY
 * work, and an error that has no position still has a line.
 */

export interface Statement {
  text: string;
  /** Where `text` begins in the script. */
  offset: number;
}

const WORD = /[A-Za-z_\u0080-\uffff][\w$\u0080-\uffff]*/;
const TOKEN = new RegExp(
  [
    /--.*|\/\*|\\(?:un)?restrict\b.*/,
    /[eE]'(?:[^'\\]+|\\[\s\S]|'')*(?:'|$)/,
    /'[^']*(?:'|$)|"[^"]*(?:"|$)/,
    /\$([A-Za-z_\u0080-\uffff][\w\u0080-\uffff]*|)\$[\s\S]*?(?:\$\1\$|$)/,
    WORD,
    /\S/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);
const ROUTINE = /^create (or replace )?(function|procedure)\b/;

export function splitStatements(script: string): Statement[] {
  const statements: Statement[] = [];
  let start: number | null = null;
  let opening: string[] = [];
  let parentheses = 0;
  let blocks = 0;
  for (const { token, offset } of tokens(script)) {
    if (token === ";" && parentheses === 0 && blocks === 0) {
      if (start !== null) statements.push({ text: script.slice(start, offset), offset: start });
      start = null;
      opening = [];
      continue;
    }
    start ??= offset;
    const word = token.length <= "procedure".length ? token.toLowerCase() : "";
    if (opening.length < 4) opening.push(word);
    if (token === "(") parentheses++;
    else if (token === ")") parentheses = Math.max(0, parentheses - 1);
    // The body of a routine in standard SQL holds semicolons between BEGIN ATOMIC and END.
    else if (word === "begin" && parentheses === 0 && ROUTINE.test(opening.join(" "))) blocks++;
    else if (word === "case" && blocks > 0) blocks++;
    else if (word === "end" && blocks > 0) blocks--;
  }
  if (start !== null) statements.push({ text: script.slice(start), offset: start });
  return statements;
}

/** Leaves out comments, and the `\restrict` lines that pg_dump writes for psql. */
function* tokens(script: string): Generator<{ token: string; offset: number }> {
  const pattern = new RegExp(TOKEN);
  for (let match = pattern.exec(script); match; match = pattern.exec(script)) {
    const token = match[0];
    if (token === "/*") {
      const end = commentEnd(script, match.index);
      // The server reports a comment that never ends.
      if (end === null) yield { token, offset: match.index };
      pattern.lastIndex = end ?? script.length;
    } else if (!/^(--|\\\w)/.test(token)) {
      yield { token, offset: match.index };
    }
  }
}

/** Comments nest. */
function commentEnd(script: string, start: number): number | null {
  const marks = /\/\*|\*\//g;
  marks.lastIndex = start;
  let depth = 0;
  for (let mark = marks.exec(script); mark; mark = marks.exec(script)) {
    depth += mark[0] === "/*" ? 1 : -1;
    if (depth === 0) return marks.lastIndex;
  }
  return null;
}
