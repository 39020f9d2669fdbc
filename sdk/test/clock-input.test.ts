import { expect, test } from "bun:test";
import { readDuration } from "../src/core/clock/duration";
import { FIRST_TIME, LAST_TIME, readTime } from "../src/core/clock/time";
import { Input } from "../src/core/source/input";
import { SuiteError } from "../src/core/source/problem";
import { seeded } from "./seeded";

const duration = (value) => readDuration(Input.argument("it", value));
const time = (value) => readTime(Input.argument("it", value));

/** Its message and its help, or else what was read. */
function refusal(read, value) {
  try {
    return read(value);
  } catch (error) {
    if (!(error instanceof SuiteError)) throw error;
    return `${error.message}; ${error.help}`;
  }
}

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const UNITS = [
  [7 * DAY, ["w", "week", "weeks"]],
  [DAY, ["d", "D", "day", "Days"]],
  [HOUR, ["h", "hr", "hour", "hours"]],
  [MINUTE, ["m", "min", "minute", "minutes"]],
  [SECOND, ["s", "sec", "second", "seconds"]],
  [1, ["ms", "milliseconds"]],
];

test("durations are read as people write them", () => {
  const written = ["14d", "1h30m", "90s", "500ms", "2w", "1.1h", ".5s", " 14 days ", "0s", 0, 1500.5];
  const meant = [14 * DAY, 90 * MINUTE, 90 * SECOND, 500, 14 * DAY, 66 * MINUTE, 500, 14 * DAY, 0, 0, 1500.5];
  expect(written.map(duration)).toEqual(meant);
});

test("a duration is the sum of its parts, however they are spelt and joined", () => {
  const { below, pick, some } = seeded(18);
  const part = () => {
    const [count, [ms, names]] = [below(4000) / pick([1, 4]), pick(UNITS)];
    return { ms: count * ms, text: `${count}${pick(["", " "])}${pick(names)}` };
  };
  for (let round = 0; round < 3000; round++) {
    const parts = [part(), ...some(3, part)];
    const text = parts.map(({ text }) => text).join(pick(["", " ", ", ", " and "]));
    expect(duration(text), text).toBe(parts.reduce((sum, { ms }) => sum + ms, 0));
  }
});

test("a bad duration is refused with the accepted forms", () => {
  const unreadable = [
    "",
    " ",
    "14",
    "d",
    "1h30",
    "1,5h",
    "1e3s",
    "1h -5m",
    "14 fortnights",
    "01:30",
    "P14D",
    "1.5.5h",
  ];
  for (const text of unreadable)
    expect(refusal(duration, text), text).toMatch(/^it can't be read: .*"1h30m"/);
  for (const value of [-1, "-1h", "- 2 days", Number.NEGATIVE_INFINITY])
    expect(refusal(duration, value)).toMatch(/^it is negative: .*clock\.set.*"1h30m"/);
  for (const value of [Number.NaN, Number.POSITIVE_INFINITY, null, undefined, 5n, { days: 1 }])
    expect(refusal(duration, value)).toMatch(/^it (must be a duration|is undefined).*"1h30m"/);
  expect(refusal(duration, new Date())).toContain("is a date");
  for (const text of ["1 month", "3mo", "1M", "1y", "2 Years", "1d 1yr"])
    expect(refusal(duration, text), text).toMatch(/no fixed length.*"30d".*clock\.set/);
});

test("any time in range is read back from any zone", () => {
  const { below, pick } = seeded(2199);
  const two = (number) => String(number).padStart(2, "0");
  for (let round = 0; round < 3000; round++) {
    const [step, length] = pick([
      [1, 23],
      [SECOND, 19],
      [MINUTE, 16],
    ]);
    const ms = FIRST_TIME + below((LAST_TIME - FIRST_TIME) / DAY) * DAY + below(DAY / step) * step;
    const minutes = pick([0, (below(105) - 48) * 15]);
    const [hours, rest] = [Math.floor(Math.abs(minutes) / 60), Math.abs(minutes) % 60];
    const offset = `${minutes < 0 ? "-" : "+"}${two(hours)}${pick([":", ""])}${two(rest)}`;
    const local = new Date(ms + minutes * MINUTE)
      .toISOString()
      .slice(0, length)
      .replace("T", pick(["T", " "]));
    const text = local + (minutes === 0 ? pick(["Z", "z", "+00", " UTC", offset]) : offset);
    expect([time(text), time(new Date(ms))], text).toEqual([ms, ms]);
    expect(refusal(time, local)).toMatch(/^it has no zone: .*"2026-01-15T09:00:00Z"/);
  }
});

test("a day is accepted only if the calendar has it", () => {
  const { below } = seeded(30);
  for (let round = 0; round < 3000; round++) {
    const [year, month, day] = [1971 + below(229), below(14), 27 + below(6)];
    const isLeap = year % 4 === 0 && year !== 2100;
    const days = [0, 31, isLeap ? 29 : 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 0][month];
    const text = `${year}-${String(month).padStart(2, "0")}-${day}T00:00Z`;
    const meant = day <= days ? Date.UTC(year, month - 1, day) : expect.stringContaining("does not exist");
    expect(refusal(time, text), text).toEqual(meant);
  }
});

test("a bad time is refused with the accepted forms, or the range", () => {
  expect([time("1971-01-01T00:00Z"), time("2199-12-31T23:59:59.999999Z")]).toEqual([FIRST_TIME, LAST_TIME]);
  for (const value of ["1971-01-01T00:00+01:00", "2200-01-01T00:00Z", new Date(0)])
    expect(refusal(time, value)).toMatch(/out of range.*1971-01-01 to the end of 2199/);
  const refused = {
    "does not exist": [
      "2026-02-30T09:00Z",
      "2026-01-15T24:00Z",
      "2026-01-15T09:00:60Z",
      "2026-01-15T09:00+24:00",
    ],
    "has no time of day and no zone": ["2026-01-15"],
    "can't be read": ["", "tomorrow", "15/01/2026", "Jan 15 2026 09:00 GMT", "2026-01-15T09:00 CET"],
    "is an invalid Date": [new Date("no")],
    "must be a time": [1768467600000, null, {}],
  };
  for (const [complaint, values] of Object.entries(refused)) {
    for (const value of values)
      expect(refusal(time, value)).toMatch(new RegExp(`^it ${complaint}.*with a zone`));
  }
});

test("no text makes a parser throw anything else, or give what is no time", () => {
  const { pick, some } = seeded(7);
  const pieces = [..."0129.,-+: TZdhms", "2026-01-15", "T09:00", "and", "ms", "٣", "\n", "\0", "e9"];
  for (let round = 0; round < 20_000; round++) {
    const text = some(7, () => pick(pieces)).join("");
    for (const result of [refusal(duration, text), refusal(time, text)])
      expect(typeof result === "string" || (Number.isFinite(result) && result >= 0), text).toBe(true);
  }
});
