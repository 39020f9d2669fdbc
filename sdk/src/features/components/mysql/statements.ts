/** Splits a SQL script as the `mysql` client does, so that each error has a line. */

import type { Statement } from "../statements";

/** A comment that begins with `!` or `M!` is code. One such line of MariaDB's dumps is only for its client. */
const COMMENT = /#.*|--(?=\s|$).*|\/\*M?!999999\\-[^*]*\*\/|\/\*(?!M?!)[\s\S]*?\*\//y;
/** Where no statement has begun, the client needs no space after the dashes. */
const LEADING_COMMENT = /--.*/y;
const DELIMITER = /delimiter[ \t]+(?:(["'`])(.+?)\1|(\S+)).*/iy;
/** The end of a comment that is code, and a comment that never ends, which the server reports. */
const UNBROKEN = /\*\/(?!\*)|\/\*(?!M?!)[\s\S]*/y;

export function splitStatements(script: string): Statement[] {
  const statements: Statement[] = [];
  let [delimiter, at] = [";", 0];
  let open: { offset: number; end: number } | undefined;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = at;
    const match = pattern.exec(script);
    if (match) at = pattern.lastIndex;
    return match;
  };
  const close = (): void => {
    if (open) statements.push({ text: script.slice(open.offset, open.end), offset: open.offset });
    open = undefined;
  };
  while (at < script.length) {
    const [start, character] = [at, script.charAt(at)];
    const ending = [delimiter, "\\g", "\\G"].find((mark) => script.startsWith(mark, at));
    const command = open || ending ? null : take(DELIMITER);
    if (ending) {
      at += ending.length;
      close();
    } else if (command) {
      delimiter = command[2] ?? command[3] ?? delimiter;
    } else if (/\s/.test(character)) {
      at++;
    } else if (!take(COMMENT) && (open || !take(LEADING_COMMENT))) {
      if (!take(UNBROKEN)) at = "'\"`".includes(character) ? quoteEnd(script, at) : at + 1;
      open = { offset: open?.offset ?? start, end: at };
    }
  }
  close();
  return statements;
}

/** A doubled quote reads as two literals side by side, which splits the same. */
function quoteEnd(script: string, start: number): number {
  const quote = script[start];
  for (let at = start + 1; at < script.length; at++) {
    if (script[at] === quote) return at + 1;
    if (script[at] === "\\" && quote !== "`") at++;
  }
  return script.length;
}
