/** Turns numbers, paths and the application's text into what is shown. */

import type { Location } from "./record";

// biome-ignore lint/suspicious/noControlCharactersInRegex: an escape code begins with one
const COLOUR = /\x1b\[[\d;]*m/g;

export function duration(ms: number): string {
  if (ms < 1) return "<1 ms";
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  return `${Math.floor(seconds / 60)}m ${String(seconds % 60).padStart(2, "0")}s`;
}

/** A moment in a test, in seconds. */
export function moment(ms: number): string {
  return (Math.max(0, ms) / 1000).toFixed(2);
}

/** A time in ISO 8601 and UTC, to the second. */
export function time(iso: string): string {
  return `${iso.slice(0, 19).replace("T", " ")} UTC`;
}

/** Two such times, as briefly as tells them apart. */
export function span(from: string, to: string): string {
  const [start, end] = from.slice(0, 10) === to.slice(0, 10) ? [11, 19] : [0, 16];
  return [from, to].map((iso) => iso.slice(start, end).replace("T", " ")).join(" → ");
}

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
}

export function place(location: Location): string {
  return visible(`${location.file}:${location.line}`);
}

/** A path as JavaScript would read it: `body.items[0]`, `find(…).name`. */
export function access(path: readonly string[]): string {
  const steps = path.map((key) => {
    if (/^\d+$/.test(key)) return `[${key}]`;
    if (/^<.+>$/.test(key)) return `.${key.slice(1, -1)}(…)`;
    return /^[\p{L}\d_$]+$/u.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
  });
  return visible(steps.join("").replace(/^\./, ""));
}

/** Control characters, and those that would reorder or hide their neighbours, are spelled out. */
export function visible(text: string): string {
  const unseen = /(?![\n\t])[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\ufeff]/gu;
  return text.replaceAll("\r\n", "\n").replace(unseen, (character) => {
    const code = character.charCodeAt(0);
    return code < 32 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u{${code.toString(16)}}`;
  });
}

/** A program's output, without its colours. */
export function output(text: string): string {
  return visible(text.replace(COLOUR, ""));
}

export function oneLine(text: string): string {
  return visible(
    text
      .slice(0, 400)
      .trim()
      .replace(/\s*\n\s*/g, " "),
  );
}

/** A query or a script in a template literal carries the indentation of the code around it. */
export function dedent(text: string): string {
  const lines = text
    .replace(/^\s*\n/, "")
    .trimEnd()
    .split("\n");
  const margins = lines.filter((line) => line.trim()).map((line) => line.search(/\S/));
  const margin = Math.min(...margins);
  return lines.map((line) => line.slice(margin)).join("\n");
}

/** Whether a log line is likely to report trouble. */
export function isAlarming(line: string): boolean {
  return /\b(error|fatal|panic|exception|traceback|unhandled|uncaught)\b(?!"?[=:] ?(null|nil|0|false|""))|[a-z]error:/i.test(
    line,
  );
}
