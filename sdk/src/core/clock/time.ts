/** Times that a fork's clock can show. `Date.parse` would guess at a zone, and take February 30 for March 2. */

import { types } from "node:util";
import { describeValue, type Input } from "../source/input";

export const FIRST_TIME: number = Date.UTC(1971, 0, 1);
export const LAST_TIME: number = Date.UTC(2200, 0, 1) - 1;
export const RANGE = "the clock goes from 1971-01-01 to the end of 2199, in UTC";

const FORMS = `give a Date, or an ISO 8601 time with a zone, such as "2026-01-15T09:00:00Z" or "2026-01-15T10:00+01:00"`;
const ISO =
  /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?:(:\d\d)(?:[.,](\d+))?)? ?(Z|UTC|([+-])(\d\d)(?::?(\d\d))?)?)?$/i;

/** In milliseconds since 1970. */
export function readTime(input: Input): number {
  const { value } = input;
  if (typeof value !== "string" && !types.isDate(value)) return input.expected("a time", FORMS);
  const time = typeof value === "string" ? parse(input, value) : value.getTime();
  if (Number.isNaN(time)) input.fail("is an invalid Date", FORMS);
  if (time < FIRST_TIME || time > LAST_TIME)
    input.fail(`is out of range: ${new Date(time).toISOString()}`, RANGE);
  return time;
}

function parse(input: Input, text: string): number {
  const refuse = (complaint: string): never => input.fail(`${complaint}: ${describeValue(text)}`, FORMS);
  const [, day, minute, second = ":00", fraction = "", zone, sign, hours = "0", minutes = "0"] =
    ISO.exec(text.trim()) ?? refuse("can't be read");
  const local = `${day}T${minute ?? "00:00"}${second}.${fraction.padEnd(3, "0").slice(0, 3)}Z`;
  if (new Date(local).toJSON() !== local || Number(hours) > 23 || Number(minutes) > 59)
    refuse("does not exist");
  if (zone === undefined) refuse(minute === undefined ? "has no time of day and no zone" : "has no zone");
  return Date.parse(local) - (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}
