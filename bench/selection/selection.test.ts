/** The benchmark must be able to fail, and must make the same changes from the same seed. */

import { expect, test } from "bun:test";
import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BODY, deal, OUTSIDE } from "./changes";
import { Oracle } from "./oracle";
import { Results } from "./results";
import { placesOf, RUN_CODE_TARGETS, unitsOf } from "./run-code";
import { shop } from "./shop";
import { codeSites } from "./sites";
import { tables } from "./tables";
import { isWrong, judge, skippedNothing } from "./trial";

const change = { number: 1, kind: BODY, label: "", writes: {} };
const run = (exitCode: number, statuses: Record<string, string>, started = true) => ({
  exitCode,
  started,
  statuses: new Map(Object.entries(statuses)),
  wallMs: 1000,
  failureMs: null,
  builtMs: 0,
  buildMs: 0,
  timed: true,
});

test("a skipped test that the full run fails or blocks is a miss", () => {
  const affected = run(0, { a: "passed", b: "unaffected", c: "unaffected", d: "unaffected" });
  const trial = judge(change, affected, run(1, { a: "passed", b: "failed", c: "blocked", d: "passed" }));
  expect(trial).toMatchObject({ broke: "test", selected: 1, tests: 4, missed: ["b", "c"] });
  expect(tables([trial], [])).toContain("| 1 of 1 | none: **missed** |");
  expect(isWrong(judge(change, affected, run(1, { a: "passed", added: "failed" })))).toBe(true);
  expect(isWrong(judge(change, affected, run(0, { a: "passed", b: "passed" })))).toBe(false);
});

test("a broken start must end both runs", () => {
  const [broken, idle] = [run(2, { a: "skipped" }), run(0, { a: "unaffected" })];
  expect(isWrong(judge(change, idle, broken))).toBe(true);
  expect(isWrong(judge(change, broken, run(0, { a: "passed" })))).toBe(true);
  expect(isWrong(judge(change, broken, { ...broken }))).toBe(false);
  expect([broken, idle, run(1, { a: "failed" })].map(skippedNothing)).toEqual([false, false, true]);
});

test("a change outside the reach may start nothing", () => {
  const outside = (started: boolean) =>
    judge({ ...change, kind: OUTSIDE }, run(0, { a: "unaffected" }, started), run(0, { a: "passed" }));
  expect([true, false].map(outside).map(isWrong)).toEqual([true, false]);
});

test("the full run is charged for the build that it was spared", () => {
  const statuses = { a: "failed", b: "unaffected" };
  const affected = { ...run(1, statuses), builtMs: 400, buildMs: 300, failureMs: 500 };
  const full = { ...run(1, { ...statuses, b: "passed" }), failureMs: 700 };
  const trial = judge(change, affected, full);
  expect(trial).toMatchObject({ fullMs: 1300, failureShare: { whole: 1 / 2, afterBuild: 1 / 6 } });
  expect(tables([trial], [])).toContain("a third: **missed**; from the end of the build: met");
  expect(judge(change, affected, { ...full, timed: false })).toMatchObject({
    fullMs: null,
    failureShare: null,
  });
});

test("each of an application's targets is met or missed", () => {
  const affected = run(0, { a: "passed", b: "unaffected", c: "unaffected" });
  const harmless = judge(change, affected, run(0, { a: "passed", b: "passed", c: "passed" }));
  const breaking = judge(change, run(1, { a: "failed" }), null);
  const few = tables([harmless, harmless, breaking], [], RUN_CODE_TARGETS);
  expect(few).toContain("| 1 of 3 | at least 50%: **missed** |");
  expect(few).toContain("| median 33.3%, mean 55.6% | median at most 40%: met |");
  const half = tables([harmless, breaking], [], RUN_CODE_TARGETS);
  expect(half).toContain("at least 50%: met");
  expect(half).toContain("median at most 40%: **missed**");
});

test("code that a test runs raises, unless the boot runs it too", async () => {
  const cases = [
    [
      "ruby",
      "a.rb",
      'A = "😀"\ndef f() 1 end\ndef g() @g end\ndef h() 3 end',
      'raise "changed"; 1',
      "def g() nil end",
    ],
    [
      "php",
      "a.php",
      "<?php '😀'; function f() { f(); } function g() { return $g; } function h() { h(); }",
      "{ throw new \\Error('changed'); f();",
      "return null;",
    ],
  ] as const;
  for (const [language, path, text, raised, edited] of cases) {
    const units = await unitsOf(new Map([[path, text]]), language);
    const places = placesOf(units, { inBoot: [1, 2], inTests: [0, 1] }, language);
    const texts = places.map((place) => place.map((make) => make("1").writes[path]));
    expect(texts).toEqual([[expect.stringContaining(raised)], [expect.stringContaining(edited)], []]);
  }
});

test("a function that runs only now and then moves no other in the draw", async () => {
  const units = await unitsOf(new Map([["a.rb", "def f() 1 end\n".repeat(20)]]), "ruby");
  const drawn = (inTests: number[]): string[] => {
    const places = placesOf(units, { inBoot: [], inTests }, "ruby");
    return deal([{ name: "", weight: 1, places }], 1, 20).map(({ label }) => label);
  };
  const all = [...units.keys()];
  expect(drawn(all.slice(1))).toEqual(drawn(all).filter((label) => !label.startsWith("a.rb:1 ")));
});

test("a full run is kept for its project and change, and its times for its binary", () => {
  const dir = mkdtempSync(join(tmpdir(), "oracle-"));
  const oracle = (project: string, binary: string) => new Oracle(dir, { project, binary });
  const full = run(1, { a: "failed" });
  try {
    oracle("p", "b").keep(change, full);
    expect(oracle("p", "b").recall(change)).toEqual(full);
    expect(oracle("p", "c").recall(change)).toEqual({ ...full, timed: false });
    expect(oracle("q", "b").recall(change)).toBeUndefined();
    expect(oracle("p", "b").recall({ ...change, writes: { a: "" } })).toBeUndefined();
  } finally {
    rmSync(dir, { recursive: true });
  }
});

test("a site belongs to the innermost function, at its place in UTF-16", () => {
  const files = new Map([
    ["a.ts", 'const A = ["😀", 1];\nfunction f(b = 2) { g(3, () => 4); }'],
    ["a.py", 'A = ["😀", 1]\ndef f(b=2):\n    g(3, lambda: 4)\n'],
  ]);
  for (const [path, text] of files) {
    const sites = codeSites(files).get(path) ?? [];
    const owners = [1, 2, 3, 4].map(
      (n) => sites.find((site) => text.slice(site.start, site.end) === `${n}`)?.owner,
    );
    expect(owners).toEqual([null, null, text.indexOf(path === "a.ts" ? "{" : "g("), text.indexOf("4")]);
  }
});

test("a seed gives 200 different changes of every kind, and the same again", () => {
  const kinds = shop.kinds(join(import.meta.dir, "../../examples/shop"));
  const changes = deal(kinds, 1, 200);
  expect(new Set(changes.map(({ writes }) => JSON.stringify(writes))).size).toBe(200);
  expect(new Set(changes.map(({ kind }) => kind)).size).toBe(kinds.length);
  expect(deal(kinds, 1, 20)).toEqual(changes.slice(0, 20));
  expect(deal(kinds, 2, 20)).not.toEqual(changes.slice(0, 20));
});

test("results go on after a kill, and only under the same conditions", () => {
  const dir = mkdtempSync(join(tmpdir(), "results-"));
  const file = join(dir, "results.jsonl");
  const conditions = { version: 2, seed: 1, project: "p", binary: "b" } as const;
  const round = { coveredMs: 2, plainMs: 1 };
  try {
    new Results(file, conditions).add({ round });
    appendFileSync(file, '{"round":{"cov');
    new Results(file, conditions).add({ round });
    expect(new Results(file, conditions).rounds).toEqual([round, round]);
    expect(() => new Results(file, { ...conditions, binary: "c" })).toThrow("results of another binary");
  } finally {
    rmSync(dir, { recursive: true });
  }
});
