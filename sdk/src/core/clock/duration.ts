/** Durations as people write them: `14d`, `1h30m`, `1.5 hours`. */

import { describeValue, type Input } from "../source/input";

const FORMS = `give milliseconds as a number, or a string such as "14d", "1h30m", "1.5h" or "14 days", in w, d, h, m, s or ms`;
const UNITS: [RegExp, number][] = [
  [/^(ms|msecs?|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
  [/^(w|wks?|weeks?)$/, 604_800_000],
];
/** A capital M stands for months in many libraries. */
const CALENDAR_UNIT = /^(M|(?i:mos?|mons?|months?|y|yrs?|years?))$/;
const PART = /(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)(?:(?:,?\s+and\s|,)?\s*(?=[\d.])|$)/giy;

/** In milliseconds. */
export function readDuration(input: Input): number {
  const { value } = input;
  if (value instanceof Date) input.fail("is a date", `to go to a time, use clock.set; else ${FORMS}`);
  if (typeof value !== "number" && typeof value !== "string") return input.expected("a duration", FORMS);
  if (typeof value === "number" ? value < 0 : /^\s*-\s*[\d.]/.test(value))
    input.fail(`is negative: ${describeValue(value)}`, `to go back, use clock.set; else ${FORMS}`);
  if (typeof value === "number") return Number.isFinite(value) ? value : input.expected("a duration", FORMS);

  const unreadable = (): never => input.fail(`can't be read: ${describeValue(value)}`, FORMS);
  const text = value.trim();
  const parts = [...text.matchAll(PART)];
  if (text === "" || parts.map(([whole]) => whole).join("") !== text) unreadable();
  let sum = 0;
  for (const [, count, unit = ""] of parts) {
    if (CALENDAR_UNIT.test(unit)) {
      input.fail(
        `has months or years, which have no fixed length: ${describeValue(value)}`,
        `give days, as in "30d", or go to a date with clock.set`,
      );
    }
    sum += Number(count) * (UNITS.find(([names]) => names.test(unit.toLowerCase()))?.[1] ?? unreadable());
  }
  // 1.1 hours are 3960000.0000000005 ms.
  return Number(sum.toFixed(3));
}
