/** `bench/selection/run`: compares `--affected` with a full run, over seeded changes. */

import { randomUUID } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { availableParallelism, cpus, release } from "node:os";
import { join } from "node:path";
import { findBinary } from "../engines/options";
import { BadInput, Problem } from "../engines/problem";
import { type Change, deal } from "./changes";
import { Copy, FULL } from "./copies";
import { digest, digestOfFolder } from "./digest";
import { type Options, readOptions, USAGE } from "./options";
import { Oracle } from "./oracle";
import { Results, type Round } from "./results";
import { describe, tables } from "./tables";
import { isDoubtful, isWrong, judge, skippedNothing, type Trial } from "./trial";

const title = ({ number, kind, label }: Omit<Change, "writes">): string =>
  `${String(number).padStart(3)}  ${kind}: ${label}`;

/** Parts share their results, but each has copies and logs of its own. */
function workFolder({ dir, part }: Options): string {
  return part ? join(dir, `part-${part.index}`) : dir;
}

/** What a benchmark works with. */
interface Rig {
  covered: Copy;
  plain: Copy;
  log(name: string): string;
}

function setUp(options: Options, binary: string): Rig {
  const dir = workFolder(options);
  mkdirSync(join(dir, "logs"), { recursive: true });
  // With this in each context, no change finds its image built by an earlier benchmark.
  const stamp = randomUUID();
  const stamps = Object.fromEntries(
    options.subject.contexts.map((context) => [join(context, "stamp"), stamp]),
  );
  const copy = (name: string): Copy => new Copy(binary, join(dir, "original"), join(dir, name)).write(stamps);
  const log = (name: string): string => join(dir, "logs", `${name}.log`);
  return { covered: copy("covered"), plain: copy("plain").withCoverage(null), log };
}

async function timeRound({ covered, plain, log }: Rig, round: number): Promise<Round> {
  const times = { coveredMs: 0, plainMs: 0 };
  const turns = [
    ["coveredMs", covered, {}] as const,
    ["plainMs", plain, { FORKSPEC_NO_WATCHING: "1" }] as const,
  ];
  // They take turns to go first, so that a drift in the machine's speed favours neither.
  for (const [name, project, env] of round % 2 ? turns : turns.toReversed()) {
    times[name] = Math.round((await project.pass(log(`round-${round}-${name}`), [], env)).wallMs);
  }
  return times;
}

async function tryChange(rig: Rig, change: Change, oracle: Oracle, options: Options): Promise<Trial> {
  const { covered, plain, log } = rig;
  const affected = await covered.testWith(change, ["--affected"], log(`${change.number}-affected`));
  if (skippedNothing(affected)) return judge(change, affected, null);
  const earlier = options.only || options.retime ? undefined : oracle.recall(change);
  if (earlier) {
    const trial = judge(change, affected, earlier);
    if (!isDoubtful(trial)) return trial;
  }
  // An index could put the likely failures first.
  rmSync(plain.index, { force: true });
  const full = await plain.testWith(change, FULL, log(`${change.number}-full`));
  return judge(change, affected, oracle.keep(change, full));
}

/** Adds what `results` lacks. */
async function measure(
  options: Options,
  binary: string,
  changes: readonly Change[],
  results: Results,
  oracle: Oracle,
): Promise<void> {
  const left = changes.filter(({ number }) => !results.trials.some((trial) => trial.number === number));
  if (left.length === 0 && results.rounds.length >= options.rounds) return;
  const rig = setUp(options, binary);
  const { covered, log } = rig;

  console.error("Building, and taking the baseline");
  await covered.pass(log("baseline"));
  if (!existsSync(covered.index)) throw new Problem("the full run wrote no index", `see ${log("baseline")}`);
  const baseline = join(workFolder(options), "baseline.sqlite");
  copyFileSync(covered.index, baseline);

  while (results.rounds.length < options.rounds) {
    const round = results.rounds.length + 1;
    console.error(`Round ${round} of ${options.rounds}, with watching and coverage, and without`);
    results.add({ round: await timeRound(rig, round) });
  }

  for (const change of left) {
    console.error(title(change));
    copyFileSync(baseline, covered.index);
    const trial = await tryChange(rig, change, oracle, options);
    console.error(describe(trial));
    results.add({ trial });
  }
}

async function main(): Promise<void> {
  const options = readOptions();
  const { subject, dir, seed, only, part } = options;
  if (options.help) {
    console.log(USAGE);
    return;
  }
  const original = join(workFolder(options), "original");
  rmSync(original, { recursive: true, force: true });
  subject.assemble(original);
  const dealt = deal(await subject.kinds(original, dir), seed, options.changes);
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
  const project = digestOfFolder(original);
  const conditions = { version: 2, seed, project, binary: digest(readFileSync(binary)) } as const;
  const results = new Results(only ? null : file, conditions);
  await measure(options, binary, changes, results, new Oracle(join(dir, "full-runs"), conditions));

  const trials = results.trials.filter(({ number }) => number <= options.changes);
  const machine = `${availableParallelism()} × ${cpus()[0]?.model ?? "unknown CPU"}, Linux ${release()}`;
  console.log(
    `\n${subject.name}, seed ${seed}, on ${machine}\n\n${tables(trials, results.rounds, subject.targets)}`,
  );

  const wrong = trials.filter(isWrong);
  for (const trial of trials.filter(isDoubtful)) {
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
  await main();
} catch (error) {
  if (!(error instanceof Problem)) throw error;
  console.error(`x ${error.message}\n  help: ${error.help}`);
  process.exitCode = error.exitCode;
}
