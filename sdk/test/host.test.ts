/** The parts of the hook for Playwright that need neither it nor a fork. */

import { expect, test } from "bun:test";
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { fromTagged, toTagged } from "../src/core/tagged-json";
import { ModuleGraph } from "../src/host/playwright/modules";
import { SetupLines } from "../src/host/playwright/setup-lines";
import { isAnswered } from "../src/host/playwright/web-server";

test("a value is the same after JSON, whatever it looks like", () => {
  const plain = [null, undefined, "", 0, Number.NaN, 1n << 70n, new Date(5), /a/i, Buffer.from([0, 255])];
  const looks = ["$date", "$object", "$undefined", "__proto__", "a"];
  const nested = (values: unknown[]): unknown[] =>
    values.flatMap((value) => [[value], ...looks.map((key) => Object.fromEntries([[key, value]]))]);
  for (const value of [...plain, ...nested(plain), ...nested(nested(plain))]) {
    expect(fromTagged(JSON.parse(JSON.stringify(toTagged(value))))).toStrictEqual(value);
  }
  expect(() => toTagged({ where: () => true })).toThrow("a function can't pass");
});

function lines(projects: Record<string, string>, teardown: Record<string, string> = {}): SetupLines {
  return new SetupLines(
    Object.entries(projects).map(([name, needs]) => ({
      name,
      dependencies: [...needs],
      teardown: teardown[name],
    })),
  );
}

test("setups that no project needs together have a state each", () => {
  const found = lines({ a: "", b: "a", c: "a", x: "b", y: "c", z: "", t: "" }, { a: "t" });
  expect([..."abcxzt"].map((name) => found.lineOf(name))).toEqual([
    "a",
    "b",
    "c",
    undefined,
    undefined,
    undefined,
  ]);
  expect([..."bxyzt"].map((name) => found.linesBefore(name).join(""))).toEqual(["a", "ba", "ca", "", "a"]);
});

test("setups that one project needs in no order share theirs", () => {
  const found = lines({ a: "", b: "", c: "b", d: "", x: "ab", y: "c", z: "d" });
  expect([..."abcd"].map((name) => found.lineOf(name))).toEqual(["a", "a", "a", "d"]);
});

test("a web server is answered by a published port or a name, and by nothing else", () => {
  const answers = (url?: string, command?: string): boolean =>
    isAnswered({ url, command }, { names: ["web", "*.shop.test"], ports: [80, 3000] });
  const ours = [
    "http://localhost:3000/up",
    "http://[::1]:3000",
    "http://127.0.0.1",
    "http://web:1",
    "https://a.shop.test",
  ];
  expect(ours.filter((url) => !answers(url))).toEqual([]);
  expect(
    ["http://localhost:5173", "https://localhost", "http://shop.test:3000"].filter((url) => answers(url)),
  ).toEqual([]);
  expect([answers(undefined, "docker compose -f a.yml up"), answers(undefined, "npm start")]).toEqual([
    true,
    false,
  ]);
});

test("a module counts for a spec unless the spec can't lead to it", () => {
  const folder = realpathSync(mkdtempSync(`${tmpdir()}/forkspec-modules-`));
  const files = {
    "a.js": 'import { a } from "./shared.js";\nimport "./own.js";',
    "b.js": "const later = () => import('@/middle.js');",
    "c.js": "require(name);",
    "middle.js": 'export * from "./shared.js";',
    "shared.js": "",
    "own.js": "",
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(`${folder}/${name}`, text);
  const graph = new ModuleGraph();
  graph.resolveFirst = (_, specifier) =>
    specifier.startsWith("@/") ? folder + specifier.slice(1) : undefined;
  const unusedBy = (spec: string): string[] =>
    graph.onlyFor([`${folder}/a.js`], [`${folder}/${spec}`]).map((path) => path.slice(folder.length + 1));
  expect(["a.js", "b.js", "c.js"].map(unusedBy)).toEqual([[], ["a.js", "own.js"], ["a.js"]]);
  rmSync(folder, { recursive: true });
});
