/** The command line of `bench/selection/run`. */

import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { BadInput } from "../engines/problem";
import { mediawiki } from "./mediawiki";
import { radicale } from "./radicale";
import { redmine } from "./redmine";
import { shop } from "./shop";
import type { Subject } from "./subject";
import { ENOUGH_ROUNDS } from "./tables";
import { vite } from "./vite";

const SUBJECTS: Subject[] = [shop, radicale, vite, redmine, mediawiki];

export const USAGE = `Compare \`forkspec test --affected\` with a full run, over seeded changes

Usage: bench/selection/run [APPLICATION] [OPTIONS]

  shop          examples/shop, with ${shop.changes} changes [default]
  radicale      Radicale, from PyPI, with ${radicale.changes} changes
  vite          An application built with Vite, with ${vite.changes} changes to its components
  redmine       examples/redmine, with ${redmine.changes} changes to code that its tests run
  mediawiki     examples/mediawiki, with ${mediawiki.changes} such changes

  --changes N   Make only the first N changes
  --only 3,17   Make these changes again, and keep no result
  --part I/N    Make every Nth change, from the Ith, and no rounds. Parts can run side by side
  --rounds N    Rounds of full runs with and without watching and coverage
                [default: ${ENOUGH_ROUNDS}, with --only 0]
  --seed N      [default: 1]
  --dir DIR     Where results and logs go. A run goes on from the results that it finds there
                [default: target/bench/selection]
  --fresh       Drop those results first, but not the full runs that judged them
  --retime      Make those full runs again too. Those of another binary give no times
  --list        Print the changes, and make none

FORKSPEC names the binary. Without it, the release binary is built.
Exit 0: --affected got every change right, whatever the other figures. 1: it did not, no change
broke a test, or a run could not be made. 2: bad input.`;

export interface Part {
  index: number;
  count: number;
}

export interface Options {
  help: boolean;
  subject: Subject;
  changes: number;
  only: number[] | undefined;
  part: Part | undefined;
  rounds: number;
  seed: number;
  /** The subject's own folder. */
  dir: string;
  fresh: boolean;
  retime: boolean;
  list: boolean;
}

function whole(flag: string, text: string, least: number): number {
  if (/^\d+$/.test(text) && Number(text) >= least) return Number(text);
  throw new BadInput(`${flag} is "${text}"`, `give a whole number, ${least} or more`);
}

function readPart(text: string): Part {
  const [index = 0, count = 0] = /^(\d+)\/(\d+)$/.exec(text)?.slice(1).map(Number) ?? [];
  if (index >= 1 && index <= count) return { index, count };
  throw new BadInput(`--part is "${text}"`, "give I/N, with I from 1 to N");
}

const FLAGS = {
  changes: { type: "string" },
  only: { type: "string" },
  part: { type: "string" },
  rounds: { type: "string" },
  seed: { type: "string", default: "1" },
  dir: { type: "string", default: resolve(import.meta.dir, "../../target/bench/selection") },
  fresh: { type: "boolean", default: false },
  retime: { type: "boolean", default: false },
  list: { type: "boolean", default: false },
  help: { type: "boolean", short: "h", default: false },
} as const;

function parse(): ReturnType<typeof parseArgs<{ options: typeof FLAGS; allowPositionals: true }>> {
  try {
    return parseArgs({ options: FLAGS, allowPositionals: true });
  } catch (error) {
    throw new BadInput(error instanceof Error ? error.message : String(error), "see --help");
  }
}

export function readOptions(): Options {
  const { values, positionals } = parse();
  const name = positionals.join(" ") || shop.name;
  const subject = SUBJECTS.find((known) => known.name === name);
  if (!subject) {
    const names = SUBJECTS.map((known) => known.name).join(", ");
    throw new BadInput(`there is no application "${name}"`, `name one of ${names}`);
  }
  const only = values.only?.split(",").map((number) => whole("--only", number, 1));
  if (only && (values.changes !== undefined || values.fresh)) {
    throw new BadInput("--only goes with neither --changes nor --fresh", "leave one out");
  }
  const part = values.part === undefined ? undefined : readPart(values.part);
  if (part && (values.rounds !== undefined || values.fresh)) {
    throw new BadInput("--part goes with neither --rounds nor --fresh", "do those in a run by themselves");
  }
  return {
    ...values,
    part,
    subject,
    changes: only ? Math.max(...only) : whole("--changes", values.changes ?? String(subject.changes), 1),
    only,
    rounds: whole("--rounds", values.rounds ?? String(only || part ? 0 : ENOUGH_ROUNDS), 0),
    seed: whole("--seed", values.seed, 0),
    dir: join(resolve(values.dir), subject.name),
  };
}
