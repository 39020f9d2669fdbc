/** What an xterm sends for a key. */

import { SuiteError, suggest } from "../../core/source/problem";

const ESC = "\x1b";
/** In the order of their bits in xterm's modifier parameter. */
const MODIFIERS = ["Shift", "Alt", "Control"];

const PLAIN = new Map(Object.entries({ Enter: "\r", Tab: "\t", Escape: ESC, Backspace: "\x7f", Space: " " }));
/** By the last letter of their sequence. */
const LETTERED = new Map(
  Object.entries({
    ArrowUp: "A",
    ArrowDown: "B",
    ArrowRight: "C",
    ArrowLeft: "D",
    Home: "H",
    End: "F",
    F1: "P",
    F2: "Q",
    F3: "R",
    F4: "S",
  }),
);
/** By the number in their sequence. */
const NUMBERED = new Map(
  Object.entries({
    Insert: 2,
    Delete: 3,
    PageUp: 5,
    PageDown: 6,
    F5: 15,
    F6: 17,
    F7: 18,
    F8: 19,
    F9: 20,
    F10: 21,
    F11: 23,
    F12: 24,
  }),
);

/** A full-screen program may ask for other sequences from the cursor keys. */
export function keySequence(written: string, applicationCursor: boolean): string {
  const parts = written.split(/\+(?=.)/).map((part) => (part === "Ctrl" ? "Control" : part));
  const key = parts.pop() ?? "";
  const unknown = parts.find((part) => !MODIFIERS.includes(part));
  if (unknown !== undefined) {
    throw new SuiteError(`"${written}" has an unknown modifier`, suggest(unknown, MODIFIERS, "modifiers"));
  }
  const [shift, alt, control] = MODIFIERS.map((modifier) => parts.includes(modifier));
  const parameter = parts.length > 0 ? `;${1 + (shift ? 1 : 0) + (alt ? 2 : 0) + (control ? 4 : 0)}` : "";

  if (NUMBERED.has(key)) return `${ESC}[${NUMBERED.get(key)}${parameter}~`;
  const letter = LETTERED.get(key);
  if (letter && parameter) return `${ESC}[1${parameter}${letter}`;
  if (letter) return `${ESC}${applicationCursor || key.startsWith("F") ? "O" : "["}${letter}`;
  if (key === "Tab" && shift) return `${ESC}[Z`;

  let character = PLAIN.get(key) ?? key;
  if ([...character].length !== 1) {
    const names = [...PLAIN.keys(), ...LETTERED.keys(), ...NUMBERED.keys()];
    throw new SuiteError(
      `there is no key "${key}"`,
      suggest(key, names, "keys are single characters, and the others"),
    );
  }
  if (shift) character = character.toUpperCase();
  if (control) {
    if (!/^[ @-_a-z]$/.test(character)) {
      throw new SuiteError(
        `a terminal has no code for "${written}"`,
        "Control goes with a letter, Space or one of @[\\]^_",
      );
    }
    character = String.fromCharCode(character.charCodeAt(0) & 0x1f);
  }
  return alt ? ESC + character : character;
}
