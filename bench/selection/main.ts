/** `bench/selection/run`: compares `--affected` with a full run, over seeded changes. */

import { createHash } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { availableParallelism, cpus, release } from "node:os";
import { join } from "node:path";
import { findBinary } from "../engines/options";
import { BadInput, Problem } from "../engines/problem";
import { type Change, deal, readFiles } from "./changes";
import { Copy, FULL } from "./copies";
import { type Options, readOptions, USAGE } from "./options";
import { Results } from "./results";
import { describe, tables } from "./tables";
import { isWrong, judge, skippedNothing } from "./trial";

const digest = (data: string | Buffer): string => createHash("sha256").update(data).digest("hex");
const title = ({ number, kind, label }: Omit<Change, "writes">): string =>
  `${String(number).padStart(3)}  ${kind}: ${label}`;

/** Parts share their results, but each has copies and logs of its own. */
function workFolder({ dir, part }: Options): string {
  return part ? join(dir, `part-${part.index}`) : dir;
}

/** Adds what `results` lacks. */
function measure(options: Options, binary: string, changes: readonly Change[], results: Results): void {
  const { subject } = options;
  const dir = workFolder(options);
  const left = changes.filter(({ number }) => !results.trials.some((trial) => trial.number === number));
  if (left.length === 0 && results.rounds.length >= options.rounds) return;

  mkdirSync(join(dir, "logs"), { recursive: true });
  const log = (name: string): string => join(dir, "logs", `${name}.log`);
  const copy = (name: string): Copy =>
    new Copy(binary, join(dir, "original"), join(dir, name), subject.contexts);
  const covered = copy("covered");
  const plain = copy("plain").withoutCoverage();

  console.error("Building both copies, and taking the baseline");
  const tests = [...covered.pass(log("baseline")).statuses.keys()];
  if (!existsSync(covered.index)) throw new Problem("the full run wrote no index", `see ${log("baseline")}`);
  const baseline = join(dir, "baseline.sqlite");
  copyFileSync(covered.index, baseline);
  // Without this, the first full run of a change would pay for images that the change leaves alone.
  plain.test([...FULL, "--filter", `^${tests[0]?.split(" / ").at(-1)}$`], log("warm-up"));

  while (results.rounds.length < options.rounds) {
    const round = results.rounds.length + 1;
    console.error(`Round ${round} of ${options.rounds}, with coverage and without`);
    const times = { coveredMs: 0, plainMs: 0 };
    const turns = [["coveredMs", covered] as const, ["plainMs", plain] as const];
    // They take turns to go first, so that a drift in the machine's speed favours neither.
    for (const [name, project] of round % 2 ? turns : turns.toReversed()) {
      times[name] = Math.round(project.pass(log(`round-${round}-${name}`)).wallMs);
    }
    results.add({ round: times });
  }

  for (const change of left) {
    console.error(title(change));
    copyFileSync(baseline, covered.index);
    const affected = covered.testWith(change, ["--affected"], log(`${change.number}-affected`));
    const full = skippedNothing(affected)
      ? affected
      : plain.testWith(change, FULL, log(`${change.number}-full`));
    const trial = judge(change, affected, full);
    console.error(describe(trial));
    results.add({ trial });
  }
}

function main(): void {
  const options = readOptions();
  const { subject, dir, seed, only, part } = options;
  if (options.help) {
    console.log(USAGE);
    return;
  }
  const original = join(workFolder(options), "original");
  rmSync(original, { recursive: true, force: true });
  subject.assemble(original);
  const dealt = deal(subject.kinds(original), seed, options.changes);
  if (dealt.length < options.changes) {
    throw new BadInput(`${subject.name} has only ${dealt.length} different changes`, "ask for fewer");
  }
  const isOurs = (number: number): boolean => !part || (number - 1) % part.count === part.index - 1;
  const changes = dealt.filter(({ number }) => isOurs(number) && (only?.includes(number) ?? true));
  if (options.list) {
    console.log(changes.map(title).join("\n"));
    return;
  }

  const binary = findBinary();
  const file = join(dir, "results.jsonl");
  if (options.fresh) rmSync(file, { force: true });
  const results = new Results(only ? null : file, {
    version: 1,
    seed,
    project: digest(JSON.stringify([...readFiles(original, "**/*")])),
    binary: digest(readFileSync(binary)),
  });
  measure(options, binary, changes, results);

  const trials = results.trials.filter(({ number }) => number <= options.changes);
  const machine = `${availableParallelism()} × ${cpus()[0]?.model ?? "unknown CPU"}, Linux ${release()}`;
  console.log(`\n${subject.name}, seed ${seed}, on ${machine}\n\n${tables(trials, results.rounds)}`);

  const wrong = trials.filter(isWrong);
  for (const trial of trials.filter((trial) => isWrong(trial) || trial.differed.length > 0)) {
    console.error(`\n${title(trial)}\n${describe(trial)}`);
  }
  if (wrong.length > 0) {
    const numbers = wrong.map((trial) => trial.number).join(",");
    const help = `read the logs in ${dir}, or make them again with --only ${numbers}`;
    throw new Problem(`--affected got ${wrong.length} of ${trials.length} changes wrong`, help);
  }
  if (!only && !trials.some((trial) => trial.broke === "test")) {
    throw new Problem("no change broke a test, so nothing was shown", "make more changes");
  }
}

try {
  main();
} catch (error) {
  if (!(error instanceof Problem)) throw error;
  console.error(`x ${error.message}\n  help: ${error.help}`);
  process.exitCode = error.exitCode;
}
