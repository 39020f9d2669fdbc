import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { runOf, testOf } from "./records";
import { forkspec, projects } from "./viewer";

const project = projects();
const record = JSON.stringify(runOf([testOf("one")]));
const root = project({
  ".forkspec/runs/9/run.json": record,
  ".forkspec/runs/10/run.json": record,
  ".forkspec/runs/11/unfinished.log": "",
  "src/shard.json": record,
  "newer.json": JSON.stringify({ version: 99 }),
});

test("takes the latest finished run, a number or a file, and prints where it wrote", () => {
  const cases = [
    [[], "PROJECT/.forkspec/runs/10/timeline.html"],
    [["9"], "PROJECT/.forkspec/runs/9/timeline.html"],
    [["src/shard.json"], "src/shard.html"],
    [["--project", ".", "--out", "new/folder/run.html"], "new/folder/run.html"],
  ];
  for (const [args, file] of cases) {
    expect(forkspec(root, "report", ...args)).toMatchObject({ exitCode: 0, stdout: file });
    expect(readFileSync(join(root, file.replace("PROJECT", ".")), "utf8")).toStartWith("<!doctype html>");
  }
  expect(forkspec(join(root, "src"), "report").stdout).toEndWith("/.forkspec/runs/10/timeline.html");
});

test("says what is wrong, and loses nothing", () => {
  const results = [
    forkspec(project({ "forkspec/index.ts": "" }), "report"),
    ...[
      ["11"],
      ["gone.json"],
      ["newer.json"],
      ["src/shard.json", "--out", "./src/shard.json"],
      ["--out", "newer.json"],
      ["--out", "src"],
    ].map((args) => forkspec(root, "report", ...args)),
  ];
  expect(results.map((result) => result.exitCode)).toEqual([2, 2, 2, 2, 2, 2, 2]);
  expect(results.map((result) => result.stderr).join("\n")).toMatchInlineSnapshot(`
    "x PROJECT has no finished run
      help: run \`forkspec test\` first, or name the project's root with --project
    x PROJECT has no finished run 11
      help: the latest is 10, and .forkspec/runs/ has those that are kept
    x could not read gone.json: No such file or directory (os error 2)
      help: give a run's number, or a file that --json wrote
    x newer.json: it has format version 99, and this forkspec reads up to 1
      help: update forkspec
    x ./src/shard.json is the run's record itself
      help: name another file with --out
    x newer.json is there already, and is not an .html file
      help: name another file with --out
    x could not write src: Is a directory (os error 21)
      help: name another file with --out"
  `);
  expect(readFileSync(join(root, "src/shard.json"), "utf8")).toBe(record);
  expect(existsSync(join(root, "newer.html"))).toBe(false);
});
