/** The command line of `bench/faults/run`. */

import { parseArgs } from "node:util";
import { count, orBadInput } from "../engines/options";
import { BadInput } from "../engines/problem";

const PARTS = ["checks", "kills", "disk", "memory", "forks"] as const;
export type PartName = (typeof PARTS)[number];

const USUAL = { kills: 50, fills: 2, forks: 2000, seed: 1 };

export const USAGE = `Kill and starve forkspec, and look for strays, damage and wrong verdicts

Usage: bench/faults/run [PART...] [--kills N] [--fills N] [--forks N] [--seed N]

Parts [default: all]
  checks  Plants each kind of fault, to show that its check finds it
  kills   Runs that get SIGKILL, SIGTERM or SIGINT at seeded moments
  disk    A full disk, under the cache and under the project
  memory  A service that runs out of memory, and one that breeds
  forks   Many forks in a row

  --kills N  How many runs are killed [default: ${USUAL.kills}]
  --fills N  How often the disk fills at a seeded moment [default: ${USUAL.fills}]
  --forks N  How many forks there are in a row [default: ${USUAL.forks}]
  --seed N   Chooses the runs, the signals and the moments [default: ${USUAL.seed}]

FORKSPEC names the binary to try. Without it, the release binary is built.
Exit 0: nothing was found. 1: something was, or the run could not be made. 2: bad input.`;

export type Options = typeof USUAL & { help: boolean; parts: readonly PartName[] };

function partNamed(name: string): PartName {
  const part = PARTS.find((known) => known === name);
  if (!part) throw new BadInput(`there is no part "${name}"`, `choose from ${PARTS.join(", ")}`);
  return part;
}

export function readOptions(): Options {
  const text = { type: "string" } as const;
  const help = { type: "boolean", short: "h" } as const;
  const { values, positionals } = orBadInput("see bench/faults/run --help", () =>
    parseArgs({
      options: { kills: text, fills: text, forks: text, seed: text, help },
      allowPositionals: true,
    }),
  );
  const number = (flag: keyof typeof USUAL): number => count(`--${flag}`, values[flag], USUAL[flag]);
  return {
    help: values.help ?? false,
    parts: positionals.length > 0 ? [...new Set(positionals.map(partNamed))] : PARTS,
    kills: number("kills"),
    fills: number("fills"),
    forks: number("forks"),
    seed: number("seed"),
  };
}
