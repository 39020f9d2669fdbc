/** Compose runs no shell: it splits a command's string into words. */

import type { Field } from "./field";

const PIECE = /([ \t\r\n]+)|'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|(`[^`]*`|\$\([^)]*\))|(.)/gs;

export function commandWords(command: Field): string[] {
  if (typeof command.value !== "string") return command.texts();
  const words: string[] = [];
  let [isOpen, inComment] = [false, false];
  for (const [whole, space, single, double, escaped, grouped, other] of command.value.matchAll(PIECE)) {
    inComment = inComment ? !whole.includes("\n") : other === "#" && !isOpen;
    if (space || inComment) {
      isOpen = false;
      continue;
    }
    if (other && "'\"`\\".includes(other))
      command.fail(`has a ${other} that is never closed`, "close or escape it");
    // Compose drops the rest of the line here, without a word.
    if (other && ";&|<>()".includes(other)) {
      command.fail(`has "${other}", but no shell runs it`, `write sh -c "...", or put it in quotes`);
    }
    const unescaped = (double ?? (escaped && whole))?.replace(/\\(.)/gs, (_, next) =>
      next === "n" ? "\n" : next === "t" ? "\t" : next,
    );
    words.push((isOpen ? words.pop() : "") + (single ?? unescaped ?? grouped ?? whole));
    isOpen = true;
  }
  return words;
}
