import { expect, test } from "bun:test";
import { formatBlock, formatInline } from "../../sdk/src/core/timeline/format";
import { diffLines } from "../src/diff";
import { differencesOf } from "../src/payload/differences";
import { layOut, unquote } from "../src/payload/layout";
import { locate } from "../src/payload/marks";
import { passagesOf } from "../src/payload/passages";
import { check } from "./records";

let seed = 1;
function below(limit) {
  seed = (seed * 48271) % 2147483647;
  return seed % limit;
}

function anyValue(depth) {
  const word = () => Array.from({ length: below(5) }, () => [..."a\"'\\{}[],: \né😀"][below(14)]).join("");
  const items = () => Array.from({ length: below(4) }, () => anyValue(depth - 1));
  const makers = [
    word,
    () => below(1e6) / -7,
    () => null,
    items,
    () => Object.fromEntries(items().map((item) => [word(), item])),
  ];
  return makers[below(depth > 0 ? 5 : 3)]();
}

test("any JSON keeps its value and gets true paths, wherever it is cut", () => {
  for (let round = 0; round < 500; round++) {
    const value = [anyValue(4)];
    const json = JSON.stringify(value, null, round % 3);
    const lines = layOut(json, false);
    expect(
      JSON.parse(
        lines.map(({ key, text, comma }) => `${key ? `${key}:` : ""}${text}${comma ? "," : ""}`).join(""),
      ),
    ).toEqual(value);
    for (const { path, text } of lines.filter((line) => !/^[[\]{}]$/.test(line.text))) {
      expect(path.reduce((parent, key) => parent[key], value)).toEqual(JSON.parse(text));
    }
    const beginning = layOut(json.slice(0, 1 + below(json.length)), true).slice(0, -2);
    expect(beginning).toEqual(lines.slice(0, beginning.length));
  }
});

test("text that only begins like JSON is left as it is", () => {
  for (const text of ["[INFO] ready", '{"a":1}\n{"a":2}', "{{name}}", "[1, 2", "<p>"])
    expect(layOut(text, false)).toBeNull();
  expect(
    layOut("{ a: [ 'x', [Object] ], 'b c': 2026-01-02T03:04:05.000Z }", false).map(
      ({ path, text }) => `${path}=${unquote(text)}`,
    ),
  ).toEqual(["={", "a=[", "a,0=x", "a,1=[Object]", "a=]", "b c=2026-01-02T03:04:05.000Z", "=}"]);
});

test("an item that an array method chose is highlighted only when it is certain", () => {
  const places = layOut('[{"n":1},{"n":2},{"n":2}]', false).filter((line) => !line.closes);
  const found = (path, actual, isWhole = true) =>
    locate(places, [{ path, check: check(1, path, actual) }], isWhole)[0];
  expect(found(["<find>", "n"], "1").path).toEqual(["0", "n"]);
  expect(found(["<filter>", "0", "n"], "1").path).toEqual(["0", "n"]);
  expect(found(["<find>"], "{ n: 1 }").path).toEqual(["0"]);
  expect(found(["<find>", "n"], "2").path).toEqual([]);
  expect(found(["<find>", "n"], "1", false).path).toEqual([]);
  expect(found(["<map>", "0", "n"], "1").path).toEqual([]);
  expect(found(["1", "gone"], "undefined")).toMatchObject({ path: ["1"], missing: "gone" });
});

test("a member that was changed is found, and no other, however the values were printed", () => {
  const leaves = (value, path = []) =>
    typeof value === "object" && value !== null
      ? Object.entries(value).flatMap(([key, member]) => leaves(member, [...path, key]))
      : [path];
  for (let round = 0; round < 500; round++) {
    const expected = [anyValue(3), 1];
    const paths = leaves(expected);
    const path = paths[below(paths.length)];
    const actual = structuredClone(expected);
    path.slice(0, -1).reduce((parent, key) => parent[key], actual)[path.at(-1)] = "(changed)";
    const printed = (format) => ({ expected: format(expected), actual: format(actual) });
    const failed = check(1, [], "", { passed: false, matcher: "toEqual", ...printed(formatInline) });
    for (const failure of [undefined, printed(formatBlock)])
      expect(differencesOf({ ...failed, failure })).toEqual([{ path, isAbsent: false }]);
  }
});

test("a member is missing or extra only if nothing was left out", () => {
  const found = (matcher, expected, actual) =>
    differencesOf(
      check(1, [], formatInline(actual), { passed: false, matcher, expected: formatInline(expected) }),
    ).map(({ path, isAbsent }) => `${isAbsent ? "-" : ""}${path}`);
  const numbers = (length) => Array.from({ length }, (_, index) => index);
  expect(found("toEqual", { a: { b: 1 }, c: undefined }, { a: {}, d: [1] })).toEqual(["-a,b", "d"]);
  expect(found("toMatchObject", { a: [1] }, { a: [1, 2], d: 1 })).toEqual(["a,1"]);
  expect(found("toEqual", { a: [1] }, { a: { b: 1 } })).toEqual(["a"]);
  expect(found("toEqual", numbers(20), numbers(30))).toEqual([]);
  expect(found("toEqual", { a: "x".repeat(2000), b: 1 }, { b: 1, a: "x".repeat(2000) })).toEqual([]);
  expect(found("not.toEqual", { a: 1 }, { a: 1 })).toEqual([]);
});

test("any text that was sought is found where it is, and one past a cut is said to be", () => {
  const search = (sought) => check(1, [], '""', { matcher: "toContain", expected: formatInline(sought) });
  for (let round = 0; round < 200; round++) {
    const sought = `<${JSON.stringify(anyValue(1))}\n\u00a0>`;
    expect(passagesOf(search(sought), `12${sought}3`, true)).toEqual({ ranges: [[2, 2 + sought.length]] });
  }
  expect(passagesOf(search("late"), "early", false).note).toBe('What was recorded has no match for "late".');
});

test("a difference keeps a little context", () => {
  const lines = (last) => [..."abcdefgh", last].join("\n");
  expect(
    diffLines(lines("total: 10"), lines("total: 12")).map(({ side, text, changed }) =>
      [side, changed ? text.slice(...changed) : text].join(" "),
    ),
  ).toEqual(["gap 5 equal lines", "both f", "both g", "both h", "expected 0", "actual 2"]);
});
