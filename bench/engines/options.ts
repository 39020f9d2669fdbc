/** The command line of `bench/run`, and the binary that it times. */

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { type Bench, CONTENDERS, type ContenderName, type PartName, ROOT } from "./bench";
import { BadInput, Problem } from "./problem";
import { ENOUGH_ROUNDS } from "./results";
import { parseShape } from "./shape";

const SUBJECTS: Record<PartName, string> = {
  fork: "A fork and a dump of Redmine",
  heap: "A fork, by the size of the live heap",
  edit: "From an edit of a leaf at depth 11 to its result",
  vite: "From an edit of a server function to a test's result",
  scale: "88 and 880 tests on Miniflux",
  light: "88 tests on Miniflux",
  tree: "88 tests on Redmine",
  run: "Redmine's 43 paths as flat Playwright specs",
};
const PARTS = Object.keys(CONTENDERS) as PartName[];

export const USAGE = `Measure forkspec against its targets, and print the tables in Markdown

Usage: bench/run [PART...] [--against BINARY] [--rounds [CONTENDER=]N]... [--jobs N]
                 [--shape FILE] [--filter REGEX]

Parts [default: all], and their contenders
${PARTS.map((part) => `  ${part.padEnd(6)} ${SUBJECTS[part]} (${CONTENDERS[part].join(", ")})`).join("\n")}

  --against BINARY
                  Also time this older forkspec, in the same rounds
  --rounds N      How many times each contender runs [default: ${ENOUGH_ROUNDS}]
  --rounds CONTENDER=N
                  The same for one contender. With 0 it is left out
  --jobs N        How many workers each contender has [default: the number of cores]
  --shape FILE    Fail unless the Redmine tree has this shape: tab-separated columns
                  test, parent, browser and queries, under a header
  --filter REGEX  Run only these tests of the Redmine tree, and don't judge it

FORKSPEC names the binary to time. Without it, the release binary is built.
Exit 0: every test passed, whatever the figures. 1: a build or a run failed. 2: bad input.`;

export interface Options extends Pick<Bench, "jobs" | "filter" | "shape"> {
  help: boolean;
  parts: readonly PartName[];
  /** The binary of `--against`. */
  older: string | undefined;
  rounds: number;
  /** Exceptions to `rounds`. */
  ownRounds: ReadonlyMap<ContenderName, number>;
}

/** Reports whatever `read` throws as the user's mistake. */
export function orBadInput<T>(help: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new BadInput(error instanceof Error ? error.message : String(error), help);
  }
}

export function count(flag: string, text: string | undefined, otherwise: number): number {
  if (text === undefined) return otherwise;
  if (!/^[1-9]\d*$/.test(text)) throw new BadInput(`${flag} is "${text}"`, "give a whole number, 1 or more");
  return Number(text);
}

function partNamed(name: string): PartName {
  const part = PARTS.find((known) => known === name);
  if (!part) throw new BadInput(`there is no part "${name}"`, `choose from ${PARTS.join(", ")}`);
  return part;
}

function readRounds(
  texts: readonly string[],
  parts: readonly PartName[],
): Pick<Options, "rounds" | "ownRounds"> {
  const known = [...new Set(parts.flatMap((part) => CONTENDERS[part]))];
  const ownRounds = new Map<ContenderName, number>();
  for (const text of texts.filter((text) => text.includes("="))) {
    const [, name, rounds] = text.match(/^(.*)=(\d+)$/) ?? [];
    const contender = known.find((one) => one === name);
    if (!contender) {
      throw new BadInput(`--rounds is "${text}"`, `give CONTENDER=N with one of ${known.join(", ")}`);
    }
    ownRounds.set(contender, Number(rounds));
  }
  return {
    rounds: count(
      "--rounds",
      texts.findLast((text) => !text.includes("=")),
      ENOUGH_ROUNDS,
    ),
    ownRounds,
  };
}

function readShape(file: string): Bench["shape"] {
  const text = orBadInput(`check the path ${file}, or leave --shape out`, () => readFileSync(file, "utf8"));
  return { file, rows: parseShape(file, text) };
}

export function readOptions(): Options {
  const options = {
    rounds: { type: "string", multiple: true },
    jobs: { type: "string" },
    shape: { type: "string" },
    filter: { type: "string" },
    against: { type: "string" },
    help: { type: "boolean", short: "h" },
  } as const;
  const { values, positionals } = orBadInput("see bench/run --help", () =>
    parseArgs({ options, allowPositionals: true }),
  );
  const { shape, filter } = values;
  const older = values.against === undefined ? undefined : program("--against", values.against);
  const parts = positionals.length > 0 ? [...new Set(positionals.map(partNamed))] : PARTS;
  if (shape !== undefined && (filter !== undefined || !parts.includes("tree"))) {
    throw new BadInput("--shape is checked on the whole Redmine tree", "run the part tree, without --filter");
  }
  orBadInput("give --filter a regular expression", () => new RegExp(filter ?? ""));
  return {
    help: values.help ?? false,
    parts,
    older,
    ...readRounds(values.rounds ?? [], parts),
    jobs: count("--jobs", values.jobs, availableParallelism()),
    shape: shape === undefined ? undefined : readShape(shape),
    filter,
  };
}

function program(what: string, named: string, help = "name a forkspec binary"): string {
  const found = Bun.which(named.includes("/") ? resolve(named) : named);
  if (!found) throw new BadInput(`${what} is "${named}", which is not a program`, help);
  return found;
}

export function findBinary(): string {
  const named = process.env.FORKSPEC;
  if (named) return program("FORKSPEC", named, "unset it to build the release binary");
  const target = resolve(process.env.CARGO_TARGET_DIR || join(ROOT, "target"));
  const args = ["build", "--release", "--package", "forkspec", "--target-dir", target];
  if (spawnSync("cargo", args, { cwd: ROOT, stdio: ["ignore", 2, 2] }).status !== 0) {
    throw new Problem(
      "cargo could not build forkspec",
      "check that Rust is installed, or name a binary in FORKSPEC",
    );
  }
  return join(target, "release/forkspec");
}
