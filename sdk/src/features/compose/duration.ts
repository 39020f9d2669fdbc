/** Durations as Compose writes them, such as `1m30s`. */

import type { Field } from "./field";

const UNITS: Record<string, number> = {
  ns: 1e-9,
  us: 1e-6,
  µs: 1e-6,
  ms: 1e-3,
  s: 1,
  m: 60,
  h: 3600,
  d: 86400,
  w: 604800,
};
const PART = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h|d|w)/g;

/** Undefined if it is no duration. */
export function parseSeconds(text: string): number | undefined {
  if (!/^0?$/.test(text.replace(PART, ""))) return undefined;
  return [...text.matchAll(PART)].reduce(
    (sum, [, count, unit = ""]) => sum + Number(count) * (UNITS[unit] ?? 0),
    0,
  );
}

export function seconds(field: Field): number {
  return parseSeconds(field.text()) ?? field.expected("a duration such as 1m30s");
}
