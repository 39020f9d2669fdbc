import { expect, test } from "bun:test";
import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cleanUpAfterEach, discover, Harness, INDEX, project } from "./runner";

cleanUpAfterEach();

const IMPORTS = `import fs, { readFileSync, statSync, promises } from "node:fs";
import * as fsp from "fs/promises";
import { execSync } from "node:child_process";
import { promisify } from "node:util";
import { Worker as Thread } from "node:worker_threads";
import { Database } from "bun:sqlite";
import { file, Glob, $ } from "bun";
import { env } from "../index";`;

const show = (line) => (typeof line === "string" ? line : Object.entries(line)[0].join(" "));

/** What a test adds to the journal, in order of name. */
async function readsOf(harness, name) {
  const before = harness.journal().length;
  await harness.pass(name);
  const lines = harness.journal().slice(before);
  return lines
    .filter((line) => !line.attached)
    .map(show)
    .sort();
}

// D is a folder of the row's own, with a.txt, sub/b.txt, sub/deep/ and link -> sub/deep.
const TREE = ["listing D", "listing D/link", "listing D/sub", "listing D/sub/deep"];
const TIMES = ["status D/a.txt", "times D/a.txt"];
const WAYS = [
  [`readFileSync("D/a.txt")`, "file D/a.txt"],
  [`readFileSync(new URL("../../D/a.txt", import.meta.url))`, "file D/a.txt"],
  [`fs.readFileSync(Buffer.from("./D//a.txt"))`, "file D/a.txt"],
  [`await promisify(fs.readFile)("D/a.txt")`, "file D/a.txt"],
  [`await fsp.readFile("D/none").catch(() => {})`, "file D/none"],
  [`await (await promises.open("D/a.txt")).close()`, "file D/a.txt", "status D/a.txt"],
  [`await fs.createReadStream("D/a.txt").toArray()`, "file D/a.txt", "status D/a.txt"],
  [`await ctx.readFile("D/a.txt")`, "file D/a.txt"],
  [`await file("D/none").exists()`, "file D/none"],
  [`await Bun.file("D/a.txt").stat()`, "file D/a.txt", "status D/a.txt"],
  [`await fetch(Bun.pathToFileURL("D/a.txt"))`, "file D/a.txt", "listing D/a.txt"],
  [`try { new Database("D/none", { readonly: true }); } catch {}`, "file D/none"],
  [`try { new Database().exec("attach database 'D/no/a.db' as a"); } catch {}`, "file D/no/a.db"],
  [`statSync("D/a.txt")`, "status D/a.txt"],
  [`const { size, mode } = statSync("D/a.txt"); statSync("D/a.txt").isFile()`, "status D/a.txt"],
  [`statSync("D/a.txt").mtime.getTime()`, ...TIMES],
  [`(await fsp.lstat("D/a.txt", { bigint: true })).mtimeNs`, ...TIMES],
  [`(await promisify(fs.stat)("D/a.txt")).uid`, ...TIMES],
  [`fs.fstatSync(fs.openSync("D/a.txt")).mtimeMs`, "file D/a.txt", ...TIMES],
  [
    `const open = await fsp.open("D/a.txt"); (await open.stat()).gid; await open.close()`,
    "file D/a.txt",
    ...TIMES,
  ],
  [`(await file("D/a.txt").stat()).mtimeMs`, "file D/a.txt", ...TIMES],
  [`if (!(file("D/a.txt").lastModified > 0)) throw 1`, "file D/a.txt", "times D/a.txt"],
  [`Bun.which("none", { PATH: "D:/bin:D/sub" })`, "status D/none", "status D/sub/none"],
  [`require("fs").existsSync("D/new\\nline é")`, "status D/new\nline \xc3\xa9"],
  [`fs.existsSync(Buffer.from("D/\\xff", "latin1"))`, "status D/\xff"],
  [`await promisify(fs.exists)("D/none")`, "status D/none"],
  [`await fsp.access("D/sub")`, "status D/sub"],
  [`fs.realpathSync.native("D/link")`, "status D/link"],
  [`fs.readlinkSync("D/link")`, "status D/link"],
  [`fs.existsSync("D/link/../b.txt")`, "status D/b.txt", "status D/link/../b.txt"],
  [
    `process.chdir("D"); fs.existsSync("none"); process.chdir("..")`,
    "status ",
    "status D",
    "status D/..",
    "status D/none",
  ],
  [`fs.readdirSync("D")`, "listing D"],
  [`await (await fsp.opendir("D/sub")).close()`, "listing D/sub"],
  [`await fsp.readdir("D", { recursive: true })`, ...TREE],
  [`[...new Glob("D/sub/*.txt").scanSync()]`, "listing D/sub"],
  [`await Array.fromAsync(new Bun.Glob("**/*.txt").scan("D"))`, ...TREE],
  [`[...new Glob("*/*.txt").scanSync({ cwd: "D" })]`, "listing D", "listing D/link", "listing D/sub"],
  [`fs.readFileSync("/etc/passwd"); fs.readdirSync("/"); new Glob("*").match("a"); $.escape("a")`],
];

test("each way to read a file is noted, and nothing else", async () => {
  const tests = WAYS.map(
    ([code], row) => `env.test("${row}", async (ctx) => { ${code.replaceAll(/\bD\b/g, `d${row}`)}; });`,
  );
  const root = project({
    "forkspec/index.ts": INDEX,
    "forkspec/tests/a.ts": [IMPORTS, `env.test("first", () => {});`, ...tests].join("\n"),
  });
  for (const row of WAYS.keys()) {
    mkdirSync(join(root, `d${row}/sub/deep`), { recursive: true });
    for (const file of ["a.txt", "sub/b.txt"]) writeFileSync(join(root, `d${row}`, file), "text");
    symlinkSync("sub/deep", join(root, `d${row}/link`));
  }
  const harness = await Harness.start(root);
  await harness.pass("first");
  expect(harness.journal().filter((line) => !line.file)).toEqual([]);
  for (const [row, [code, ...expected]] of WAYS.entries()) {
    const reads = await readsOf(harness, String(row));
    expect(
      reads.map((read) => read.replace(`d${row}`, "D")),
      code,
    ).toEqual(expected);
  }
});

test("what reads by its own means counts as everything", async () => {
  const ways = [
    `execSync("true")`,
    `await Bun.spawn(["true"]).exited`,
    "if ((await $.nothrow()`echo a`.text()) !== 'a\\n') throw 1",
    "await new $.Shell()`true`",
    `await new Thread("", { eval: true }).terminate()`,
    `await new Bun.ModuleGraph().import("node:path")`,
    `[...new Glob("*/../*").scanSync()]`,
    `try { new Database().run("ATTACH ? AS a", ["none/a.db"]); } catch {}`,
  ];
  const tests = ways.map((code, row) => `env.test("${row}", async () => { ${code}; });`);
  const root = project({ "forkspec/index.ts": INDEX, "forkspec/tests/a.ts": [IMPORTS, ...tests].join("\n") });
  for (const [row, code] of ways.entries()) {
    expect(await readsOf(await Harness.start(root), String(row)), code).toContain("everything");
  }
});

test("an import depends on each path that could change its outcome", async () => {
  const root = project({
    "README.md": "",
    "tsconfig.json": `{ "extends": "./base.json" } // A comment.`,
    "base.json": `{ "compilerOptions": { "paths": { "@/*": ["./first/*", "./second/*"] } } }`,
    "package.json": `{ "imports": { "#own/*": "./own/*.ts" } }`,
    "second/aliased.ts": "",
    "own/thing.ts": "",
    "real/linked.ts": "",
    "node_modules/left/package.json": `{ "main": "lib/main" }`,
    "node_modules/left/lib/main.js": "",
    "forkspec/index.ts": INDEX,
    "forkspec/helper/index.ts": "",
    "forkspec/compiled.ts": "",
    "forkspec/data.json": "1",
    "forkspec/tests/other.ts": "",
    "forkspec/tests/a.ts": `import { env } from "../index";
      import "../helper"; import "../compiled.js"; import "../data.json"; import "../link/linked";
      import "@/aliased"; import "#own/thing"; import "left";
      env.test("a", async () => {
        await import("../opt" + "ional".trim()).catch(() => {});
        try { require.resolve("absent"); } catch {}
      });`,
  });
  symlinkSync("../real", join(root, "forkspec/link"));
  const harness = await Harness.start(root);
  await harness.pass("a");
  const reads = harness.journal().map(show);
  const wanted = `forkspec/helper.ts forkspec/helper/index.ts forkspec/helper/index.tsx forkspec/helper/package.json
    forkspec/compiled.js forkspec/compiled.ts forkspec/data.json forkspec/link/linked.ts real/linked.ts real/tsconfig.json
    base.json first/aliased.ts second/aliased.ts own/thing.ts forkspec/node_modules node_modules/left/lib/main.js
    node_modules/left/package.json node_modules/absent forkspec/optional.ts forkspec/tests/tsconfig.json
    forkspec/tests/package.json forkspec/tests/a.ts`;
  expect(reads).toEqual(expect.arrayContaining(wanted.split(/\s+/).map((path) => `file ${path}`)));
  expect(reads.filter((read) => !read.startsWith("file ") || /README|other/.test(read))).toEqual([]);

  expect(harness.suite.imports["forkspec/tests/other.ts"]).toEqual([]);
  expect(harness.suite.imports["forkspec/tests/a.ts"]).toEqual([
    "forkspec/compiled.ts",
    "forkspec/data.json",
    "forkspec/helper/index.ts",
    "forkspec/index.ts",
    "node_modules/left/lib/main.js",
    "own/thing.ts",
    "real/linked.ts",
    "second/aliased.ts",
  ]);
});

test("a harness from an earlier run imports the files as they are now", async () => {
  const value = (text) => `export default "${text}";`;
  const root = project({
    "forkspec/index.ts": INDEX,
    "forkspec/lib/used.ts": value("used"),
    "forkspec/lib/edited.ts": value("old"),
    "forkspec/lib/shadowed/index.ts": value("old"),
    "forkspec/lib/removed.ts": value("old"),
    "forkspec/lib/removed.js": value("new"),
    "forkspec/lib/turned": "",
    "forkspec/lib/one.ts": value("old"),
    "forkspec/lib/two.ts": value("new"),
    "forkspec/tests/parent.ts": `import { env } from "../index"; import "../lib/used";
      export const parent = env.test("parent", () => {});`,
    "forkspec/tests/before.ts": "",
  });
  const at = (path) => join(root, "forkspec", path);
  symlinkSync("one.ts", at("lib/linked.ts"));
  const harness = await Harness.start(root);
  await harness.pass("parent");
  await harness.hangUp();

  for (const path of ["lib/removed.ts", "lib/turned", "lib/linked.ts"]) rmSync(at(path));
  mkdirSync(at("lib/turned"));
  symlinkSync("two.ts", at("lib/linked.ts"));
  for (const name of ["edited", "shadowed", "added", "turned/index"])
    writeFileSync(at(`lib/${name}.ts`), value("new"));
  const names = ["edited", "shadowed", "added", "removed", "turned", "linked"];
  renameSync(at("tests/before.ts"), at("tests/after.ts"));
  writeFileSync(
    at("tests/after.ts"),
    `import { env } from "../index"; import { parent } from "./parent";
    ${names.map((name) => `import ${name} from "../lib/${name}";`).join("")}
    env.test("leaf", { dependsOn: parent }, () => { throw new Error([${names}].join()); });`,
  );
  harness.suite = (await discover(root)).suite;
  await harness.connect();
  const { failure } = await harness.run("leaf");
  expect(failure.message).toBe(names.map(() => "new").join());
  expect(failure.location.text).toContain(`env.test("leaf"`);
});
