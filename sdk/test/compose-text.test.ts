// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are Compose's variables
// The values in the tables are those that `docker compose config` gives.

import { expect, test } from "bun:test";
import { SuiteError } from "../src/core/source/problem";
import { parseDotenv } from "../src/features/compose/dotenv";
import { Field } from "../src/features/compose/field";
import { interpolate } from "../src/features/compose/interpolate";
import { plainScalar } from "../src/features/compose/scalar";
import { commandWords } from "../src/features/compose/words";
import { seeded } from "./seeded";

const scope = {
  lookup: (name) =>
    new Map([
      ["A", "plain"],
      ["EMPTY", ""],
    ]).get(name),
  unset() {},
  fail(complaint, help) {
    throw new SuiteError(complaint, help);
  },
};
const dotenv = (text) => Object.fromEntries(parseDotenv(text, ".env", scope));
const words = (text) =>
  commandWords(new Field(text, { name: "command", location: { file: "compose.yaml" } }));

test.each([
  ["V=plain # c", "plain"],
  ['V="dq\\n\\t$A \\$A \\" x" # c', 'dq\n\tplain $A " x'],
  ["V='sq $A \\n \\' y'", "sq $A \\n ' y"],
  ["  export V = spaced  ", "spaced"],
  ["V: colon", "colon"],
  ["V=a#b", "a#b"],
  ["V= #c", "#c"],
  ["V=\nW=1", ""],
  ['V="two\nlines"', "two\nlines"],
  ["W=x\n# V=no\nV=${NONE:-${W}y}", "xy"],
  ["V=a\\nb\\$A", "a\\nb\\plain"],
  ['V="\\0101\\x41\\\\n"', "A\\x41\\n"],
  ["V=a$ b$1$$A", "a$ b$1$A"],
  ["V", undefined],
])("the .env %j", (text, value) => expect(dotenv(text).V).toBe(value));

test("variables have defaults, alternatives and demands", () => {
  const text =
    "${A:+x}|${NONE+y}|${NONE:-{a}b}|${A:-a}b}|${EMPTY-a}|${EMPTY:-a}|${EMPTY?}|$$A|${A:-${NONE?}}";
  expect(interpolate(text, scope)).toBe("x||{a}b|plainb}||a||$A|plain");
  expect(() => interpolate("${EMPTY:?set it}", scope)).toThrow("needs the variable EMPTY: set it");
  for (const bad of ["${", "${}", "${A", "${A:-x", "${A/b/c}", "${1}"]) {
    expect(() => interpolate(bad, scope)).toThrow("malformed");
  }
});

test("unquoted values are read as Compose reads them", () => {
  const given = "0440 089 1.10 1.0 yes True 22:22 1_000 0x1F 1e3 0.00001 12345678.5 12345678901234567890";
  const read = given.split(" ").map((source) => plainScalar(source).value);
  expect(read.join(" ")).toBe(
    "288 89 1.1 1 yes true 22:22 1000 31 1000 1e-05 1.23456785e+07 12345678901234567890",
  );
  expect(plainScalar("2020-01-01").value).toBe("2020-01-01 00:00:00 +0000 UTC");
});

test("a command is split with no shell", () => {
  const command = `a "b c" 'd\\e' "f\\g\\"\\n" h\\ i "" $X $(y z) #c && z`;
  expect(words(command)).toEqual(["a", "b c", "d\\e", 'fg"\n', "h i", "", "$X", "$(y z)"]);
  expect(() => words("migrate && serve")).toThrow(`has "&", but no shell runs it`);
  expect(() => words('say "hi')).toThrow("never closed");
});

test("any text survives quoting, and no text crashes a parser", () => {
  const random = seeded(8);
  const pieces = [..."aA1 \t\n'\"\\$#{}=:-?é`(;", "${", "export "];
  for (let round = 0; round < 2000; round++) {
    const text = random.some(12, () => random.pick(pieces)).join("");
    expect(dotenv(`V="${text.replace(/["\\$]/g, "\\$&")}"\nW=1`)).toEqual({ V: text, W: "1" });
    expect(words(`x "${text.replace(/["\\]/g, "\\$&")}" y`)).toEqual(["x", text, "y"]);
    expect(interpolate(text.split("$").join("$$"), scope)).toBe(text);
    for (const parse of [dotenv, words, plainScalar]) {
      try {
        parse(text);
      } catch (error) {
        expect(error).toBeInstanceOf(SuiteError);
      }
    }
  }
});
