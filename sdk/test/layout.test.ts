import { expect, test } from "bun:test";
import { betweenSiblings, circles, expand, readImports, rustCode, sources } from "./layout/imports";

const imports = readImports();

test("imports are found, and so are their circles", () => {
  expect(expand("a::{b as x, c::{self, d},}")).toEqual(["a::b", "a::c::self", "a::c::d"]);
  expect(imports.get("crates/model/src/tree.rs")).toContain("crates/model/src/suite.rs");
  expect(imports.get("sdk/src/index.ts")?.size).toBeGreaterThan(3);
  const graph = new Map([
    ["a/x", new Set(["b/x"])],
    ["b/y", new Set(["a/y"])],
  ]);
  expect([circles(graph), circles(betweenSiblings(graph))]).toEqual([[], [["a/", "b/"]]]);
});

test("no folder is part of an import circle", () => {
  const hasFolder = (circle: string[]): boolean => circle.some((entry) => entry.endsWith("/"));
  expect(circles(betweenSiblings(imports)).filter(hasFolder)).toEqual([]);
});

test("no import circle has more than three files", () => {
  expect(circles(imports).filter((circle) => circle.length > 3)).toEqual([]);
});

test("the SDK's layers import only from those before them", () => {
  // The three entry points that a suite imports only gather what the layers export.
  const entries = /^sdk\/src\/(components\/|coverage\/)?index\.ts$/;
  const layers = ["core", "api", "features", "entry", "harness"];
  const layerOf = (file: string): string => (entries.test(file) ? "entry" : (file.split("/")[2] ?? ""));
  const mayUse = (layer: string): string[] =>
    ["check", "host"].includes(layer) ? ["core", layer] : layers.slice(0, layers.indexOf(layer) + 1);
  const wrong = sources("sdk/src/**/*.ts").flatMap((file) =>
    [file, ...(imports.get(file) ?? [])]
      .filter((other) => !mayUse(layerOf(file)).includes(layerOf(other)))
      .map((other) => `${file} -> ${other}`),
  );
  expect(wrong).toEqual([]);
});

test.each([
  ["variables are read", /\benv::vars?(_os)?\(/, "crates/host/src/settings.rs"],
  ["files are replaced", /\.persist\(/, "crates/host/src/files.rs"],
])("%s in one place", (_, pattern, place) => {
  // `adopt` shares nothing with the rest.
  const files = sources("crates/*/src/**/*.rs").filter((file) => !file.startsWith("crates/adopt/"));
  expect(files.filter((file) => pattern.test(rustCode(file)))).toEqual([place]);
});
