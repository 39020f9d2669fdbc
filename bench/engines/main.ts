/** `bench/run`: times one tree of tests on both engines, in interleaved rounds. */

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { availableParallelism, cpus, release } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { ENGINES, measure, type Run, warmUp } from "./measure";
import { BadInput, Problem } from "./problem";
import { assembleProject } from "./project";
import { figuresOf, generateShape, parseShape } from "./shape";
import type { Row } from "./suite/row";
import { ENOUGH_ROUNDS, seconds, table } from "./table";

const ROOT = resolve(import.meta.dir, "../..");

const USAGE = `Time one tree of tests on Miniflux, with the criu engine and with replay

Usage: bench/run [SHAPE.tsv] [--rounds N] [--jobs N]

  SHAPE.tsv   Tab-separated columns test, parent and queries, under a header
              [default: a generated tree of 88 tests]
  --rounds N  How many times each engine runs [default: ${ENOUGH_ROUNDS}]
  --jobs N    How many forks may run at once, on either engine [default: the number of cores]

FORKSPEC names the binary to time. Without it, the release binary is built.
Exit 0: every test passed, whatever the ratio. 1: a build or a run failed. 2: bad input.`;

interface Options {
  help: boolean;
  shapeFile: string | undefined;
  rounds: number;
  jobs: number;
}

/** Reports whatever `read` throws as the user's mistake. */
function orBadInput<T>(help: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new BadInput(error instanceof Error ? error.message : String(error), help);
  }
}

function count(flag: string, text: string | undefined, otherwise: number): number {
  if (text === undefined) return otherwise;
  if (!/^[1-9]\d*$/.test(text)) throw new BadInput(`${flag} is "${text}"`, "give a whole number, 1 or more");
  return Number(text);
}

function readOptions(): Options {
  const options = {
    rounds: { type: "string" },
    jobs: { type: "string" },
    help: { type: "boolean", short: "h" },
  } as const;
  const help = "see bench/run --help";
  const { values, positionals } = orBadInput(help, () => parseArgs({ options, allowPositionals: true }));
  if (positionals.length > 1) throw new BadInput("there is more than one shape file", help);
  return {
    help: values.help ?? false,
    shapeFile: positionals[0],
    rounds: count("--rounds", values.rounds, ENOUGH_ROUNDS),
    jobs: count("--jobs", values.jobs, availableParallelism()),
  };
}

function readShape(file: string): Row[] {
  const help = `check the path ${file}, or leave it out for a generated tree`;
  const text = orBadInput(help, () => readFileSync(file, "utf8"));
  return parseShape(file, text);
}

function findBinary(): string {
  const named = process.env.FORKSPEC;
  if (named) {
    const found = Bun.which(named.includes("/") ? resolve(named) : named);
    if (found) return found;
    throw new BadInput(
      `FORKSPEC is "${named}", which is not a program`,
      "unset it to build the release binary",
    );
  }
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

function main(): void {
  const { help, shapeFile, rounds, jobs } = readOptions();
  if (help) {
    console.log(USAGE);
    return;
  }
  const rows = shapeFile === undefined ? generateShape() : readShape(shapeFile);
  const setup = { binary: findBinary(), project: join(ROOT, "target/bench/engines"), jobs, rows };
  assembleProject(join(ROOT, "examples/miniflux"), rows, setup.project);

  for (const engine of ENGINES) {
    console.error(`Warming up ${engine}, untimed`);
    warmUp(setup, engine);
    console.error();
  }

  const runs: Run[] = [];
  for (let round = 1; round <= rounds; round++) {
    // The engines take turns to go first, so that a drift in the machine's speed favours neither.
    for (const engine of round % 2 ? ENGINES : ENGINES.toReversed()) {
      process.stderr.write(`Round ${round} of ${rounds}  ${engine.padEnd(8)}`);
      try {
        const run = measure(setup, engine, round);
        process.stderr.write(seconds(run.wallMs));
        runs.push(run);
      } finally {
        console.error();
      }
    }
  }

  const { tests, leaves, depth, branches } = figuresOf(rows);
  const queries = rows.reduce((sum, row) => sum + row.queries, 0);
  console.log(`
Shape    ${shapeFile ?? "generated"}
         ${tests} tests, ${leaves} leaves, depth ${depth}, ${branches} with several children, ${queries} queries
Machine  ${availableParallelism()} × ${cpus()[0]?.model ?? "unknown CPU"}, Linux ${release()}
Binary   ${setup.binary} --jobs ${jobs}
Rounds   ${rounds}, with every test passed on both engines
Records  ${join(setup.project, ".forkspec")}

${table(runs)}`);
}

try {
  main();
} catch (error) {
  if (!(error instanceof Problem)) throw error;
  console.error(`x ${error.message}\n  help: ${error.help}`);
  process.exitCode = error.exitCode;
}
