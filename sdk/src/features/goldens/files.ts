/** A test's golden files: their names, their content, and what `--update-snapshots` puts in its place. */

import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { frameLocation, projectRoot, type StackFrame } from "../../core/source/frames";
import type { Input } from "../../core/source/input";
import { SuiteError } from "../../core/source/problem";
import { onceCounted } from "../../core/timeline/effects";
import { sendAfterFacts } from "../../core/timeline/for-masking";
import { currentScope, type Job } from "../../core/timeline/job";
import type { GoldenContent, ToHarness, UpdateMode } from "../../core/wire";

type TestJob = Pick<Extract<ToHarness, { type: "test" }>, "module" | "group" | "name" | "update">;

export const UPDATE_HELP = "forkspec test --update-snapshots";
/** In characters, each of which may take four of a file name's 255 bytes. */
const LONGEST_STEM = 55;

const tests = new WeakMap<Job, TestJob & { unnamed: Map<string, number> }>();
/** What this fork's tests have accepted. The project's files change only after the run. */
const accepted = new Map<string, Buffer>();

export function beginGoldens(job: Job, test: TestJob): void {
  tests.set(job, { ...test, unnamed: new Map() });
}

export interface Golden {
  /** Relative to the project's root. */
  path: string;
  /** Undefined if it is missing. */
  content: Buffer | undefined;
  /** Whether the page as it is takes its place: never, unless it matches, or in any case. */
  replace: "never" | "ifDifferent" | "always";
}

/** `name` may be left out. The first of `extensions` is then used. */
export function openGolden(matcher: string, name: Input, extensions: readonly [string, ...string[]]): Golden {
  const scope = currentScope();
  const test = scope && tests.get(scope.job);
  if (!test) throw new SuiteError(`${matcher} has no golden file outside a test`, "move it into a test");
  let file: string;
  if (name.value !== undefined) file = readName(name, extensions);
  else if (scope.attempt) {
    const help = `give it one that ends in "${extensions[0]}"`;
    throw new SuiteError(`${matcher} needs a name in a poll, or each attempt would have its own file`, help);
  } else {
    const number = (test.unnamed.get(matcher) ?? 0) + 1;
    test.unnamed.set(matcher, number);
    file = `${safeStem([...test.group, test.name].join(" "))}-${number}${extensions[0]}`;
  }
  const path = `${test.module}-snapshots/${file}`;
  const own = accepted.get(path);
  if (own) return { path, content: own, replace: "never" };
  const content = readIfThere(path);
  return { path, content, replace: replacing(test.update, !content) };
}

/** For a golden that is written in the test itself. */
export function replacingInline(isMissing: boolean): Golden["replace"] {
  const job = currentScope()?.job;
  return replacing((job && tests.get(job)?.update) ?? null, isMissing);
}

function replacing(mode: UpdateMode | null, isMissing: boolean): Golden["replace"] {
  if (!mode) return "never";
  if (isMissing || mode === "all") return "always";
  return mode === "changed" ? "ifDifferent" : "never";
}

/** It is the suite's mistake, so that neither `fails`, `soft` nor a poll can pass over it. */
export function refuseMissing(what: string, negated: boolean): never {
  const help = negated
    ? `.not writes none: have a matcher without it write one, with ${UPDATE_HELP}`
    : `write it with ${UPDATE_HELP}, then look it over and commit it`;
  throw new SuiteError(`there is nothing to compare with: ${what}`, help, null);
}

/** The runner writes it if the test passes. */
export function accept(path: string, content: GoldenContent, frames: StackFrame[]): void {
  onceCounted(() => {
    if (content.type === "picture") accepted.set(path, Buffer.from(content.base64, "base64"));
    else if (!content.inline) accepted.set(path, Buffer.from(content.yaml));
    sendAfterFacts({ type: "golden", update: { path, content, location: frameLocation(frames[0]) } });
  });
}

/** Reading it, even in vain, makes it one of the test's inputs. */
function readIfThere(path: string): Buffer | undefined {
  try {
    return readFileSync(resolve(projectRoot, path));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") return undefined;
    throw new SuiteError(`${path} can't be read (${code})`, "remove what stands in its place");
  }
}

/** An array names folders, and then the file. */
function readName(name: Input, extensions: readonly string[]): string {
  const parts = Array.isArray(name.value) ? name.list((part) => part.string()) : [name.string()];
  const last = parts.pop() ?? "";
  const extension = extensions.find((ending) => last.endsWith(ending) && last !== ending);
  if (!extension) name.expected(`a name that ends in "${extensions[0]}"`);
  return [...parts.map(safeStem), safeStem(last.slice(0, -extension.length)) + extension].join("/");
}

/** Punctuation becomes a dash, as in Playwright. */
function safeStem(text: string): string {
  const characters = [...text.toWellFormed().replace(/[^\w\u0080-\uffff-]+/g, "-")];
  if (characters.length <= LONGEST_STEM) return characters.join("");
  return `${characters.slice(0, LONGEST_STEM).join("")}-${Bun.SHA256.hash(text, "hex").slice(0, 8)}`;
}
