/**
 * Finds out which functions and templates run, with a statement at the start of each that says so.
 * An adapter could tell too, but what it overlooked would then never be changed, and never be missed.
 */

import { existsSync, linkSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findBinary } from "../engines/options";
import { Problem } from "../engines/problem";
import type { Files } from "./changes";
import { Copy } from "./copies";
import { digest, digestOfFolder } from "./digest";

export interface Application {
  project: string;
  /** Its source, in the project. */
  folder: string;
  /** The same, in the image. */
  root: string;
  language: "ruby" | "php";
}

/** The start of a function's body, or of a template. */
export interface Entry {
  path: string;
  start: number;
}

/** By the index of the entry. */
export interface Ran {
  inBoot: number[];
  inTests: number[];
}

const REPORTS = "/spectest/coverage";
/** The first `flush` makes it, as the boot ends. */
const BOOTED = `${REPORTS}/.booted`;

/** Each writes an lcov report of one line of `file`: `line` during the boot, and the next after it. */
const PROBES = {
  ruby: (file: string, line: number) =>
    `probed = ::File.exist?("${BOOTED}") ? ${line + 1} : ${line}; ` +
    `::File.exist?("${REPORTS}/#{probed}") || ` +
    `::File.write("${REPORTS}/#{probed}", "SF:${file}\\nDA:#{probed},1\\nend_of_record\\n");`,
  php: (file: string, line: number) =>
    `if (!isset($GLOBALS['probed'][${line}])) { ` +
    `$probed = $GLOBALS['probed'][${line}] = is_file('${BOOTED}') ? ${line + 1} : ${line}; ` +
    `is_file("${REPORTS}/$probed") || ` +
    `file_put_contents("${REPORTS}/$probed", "SF:${file}\\nDA:$probed,1\\nend_of_record\\n"); unset($probed); }`,
};

export const isTemplate = (path: string): boolean => path.endsWith(".erb");

/** What to put at an entry, so that the statement runs first. No line moves. */
export const asFirst = (path: string, statement: string): string =>
  isTemplate(path) ? `<% ${statement} %>` : `${statement} `;

function withProbes(app: Application, files: Files, entries: readonly Entry[]): Record<string, string> {
  const reported = app.root + (entries[0]?.path ?? "").slice(app.folder.length);
  const writes: Record<string, string> = {};
  for (const [index, { path, start }] of [...entries.entries()].sort(([, a], [, b]) => b.start - a.start)) {
    const text = writes[path] ?? files.get(path) ?? "";
    const probe = asFirst(path, PROBES[app.language](reported, 2 * index + 1));
    writes[path] = text.slice(0, start) + probe + text.slice(start);
  }
  return writes;
}

async function probe(app: Application, writes: Record<string, string>, dir: string): Promise<Ran> {
  console.error("Finding the code that the tests run");
  const copy = new Copy(findBinary(), app.project, join(dir, "project"));
  copy.withCoverage(`(await import("forkspec/coverage")).lcov({ flush: "touch ${BOOTED}" })`).write(writes);
  await copy.pass(join(dir, "log"), ["--coverage", dir]);
  const lcov = readFileSync(join(dir, "lcov.info"), "utf8");
  const lines = [...lcov.matchAll(/^DA:(\d+),[1-9]/gm)].map(([, line]) => Number(line) - 1);
  const indices = (rest: number) => lines.filter((line) => line % 2 === rest).map((line) => line >> 1);
  if (indices(1).length === 0) throw new Problem("no test ran any function", `see ${join(dir, "log")}`);
  return { inBoot: indices(0), inTests: indices(1) };
}

/** What runs may waver, so the first answer is kept in `dir` for as long as the project is the same. */
export async function findRan(app: Application, files: Files, entries: Entry[], dir: string): Promise<Ran> {
  const key = digest(JSON.stringify([digestOfFolder(app.project), entries]));
  const kept = join(dir, `ran-${key.slice(0, 16)}.json`);
  if (!existsSync(kept)) {
    const scratch = mkdtempSync(join(dir, "probes-"));
    const ran = await probe(app, withProbes(app, files, entries), scratch);
    writeFileSync(join(scratch, "ran.json"), JSON.stringify(ran));
    // Another part may have been quicker.
    if (!existsSync(kept)) linkSync(join(scratch, "ran.json"), kept);
    rmSync(scratch, { recursive: true });
  }
  return JSON.parse(readFileSync(kept, "utf8"));
}
