/** `bench/run`: runs each part's contenders in interleaved rounds. */

import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, release, totalmem } from "node:os";
import { join } from "node:path";
import {
  type Bench,
  CONTENDERS,
  type Figures,
  OUT,
  type Part,
  type PartName,
  type Prepare,
  ROOT,
  YARDSTICKS,
} from "./bench";
import { refusal } from "./forkspec";
import { findBinary, type Options, readOptions, USAGE } from "./options";
import { edit } from "./parts/edit";
import { fork } from "./parts/fork";
import { heap } from "./parts/heap";
import { light, scale } from "./parts/miniflux";
import { run } from "./parts/run";
import { tree } from "./parts/tree";
import { vite } from "./parts/vite";
import { installPlaywright } from "./playwright";
import { Problem } from "./problem";
import { amount, Results } from "./results";

const PARTS: Record<PartName, Prepare> = { fork, heap, edit, vite, scale, light, tree, run };
const WITH_PLAYWRIGHT: readonly PartName[] = ["vite", "tree", "run"];

/** One for each binary. */
function benchesOf(binary: string, { older, rounds, ownRounds, jobs, filter, shape }: Options): Bench[] {
  const cache = process.env.FORKSPEC_HOME || "/var/cache/forkspec";
  const roundsOf: Bench["roundsOf"] = (contender) => ownRounds.get(contender) ?? rounds;
  const bench: Bench = { binary, isOlder: false, cache, out: OUT, jobs, filter, shape, roundsOf };
  if (older === undefined) return [bench];
  // The older one's cache may be of another kind, and the usual one is fuller than that.
  return [
    { ...bench, cache: `${cache}-newer` },
    {
      ...bench,
      binary: older,
      isOlder: true,
      cache: `${cache}-older`,
      out: join(OUT, "older"),
      roundsOf: (contender) => (YARDSTICKS.includes(contender) ? 0 : roundsOf(contender)),
    },
  ];
}

async function runPart(
  benches: readonly Bench[],
  name: PartName,
  keep: (figures: Figures, isOlder: boolean) => void,
): Promise<void> {
  console.error(`${name}: preparing, untimed`);
  const parts = new Map<Bench, Part>();
  try {
    for (const bench of benches) parts.set(bench, await PARTS[name](bench));
    // The two binaries' runs of a contender follow each other.
    const entrants = CONTENDERS[name].flatMap((contender) =>
      [...parts].flatMap(([bench, { contenders }]) => {
        const measure = contenders[contender];
        return measure ? [{ bench, contender, measure, rounds: bench.roundsOf(contender) }] : [];
      }),
    );
    for (let round = 1; entrants.some(({ rounds }) => round <= rounds); round++) {
      // The order is reversed each round, so that a drift in the machine's speed favours nobody.
      for (const { bench, contender, measure, rounds } of round % 2 ? entrants : entrants.toReversed()) {
        if (round > rounds) continue;
        const stem = join(bench.out, "logs", `${name}-${contender}-${round}`);
        const figures = Object.entries(await measure(stem));
        const lacking = figures.find(([, value]) => !Number.isFinite(value));
        if (lacking) throw refusal(stem, `the run gave no figure for "${lacking[0]}"`);
        keep(Object.fromEntries(figures), bench.isOlder);
        const [first = "", value = 0] = figures[0] ?? [];
        const what = bench.isOlder ? `${first} (the older binary)` : first;
        console.error(`${name}: round ${round} of ${rounds}  ${amount(first, value).padStart(8)}  ${what}`);
      }
    }
  } finally {
    for (const part of parts.values()) await part.end?.();
  }
}

function complain(error: unknown, prefix = ""): void {
  if (!(error instanceof Problem)) throw error;
  console.error(`x ${prefix}${error.message}\n  help: ${error.help}`);
  process.exitCode = error.exitCode;
}

async function main(): Promise<void> {
  const options = readOptions();
  const { help, parts, older, jobs, filter } = options;
  if (help) return console.log(USAGE);
  const binary = findBinary();
  if (parts.some((part) => WITH_PLAYWRIGHT.includes(part))) installPlaywright();
  if (process.getuid?.() !== 0) {
    const again = ["env", `FORKSPEC=${binary}`, join(ROOT, "bench/run"), ...process.argv.slice(2)];
    process.exit(spawnSync(join(ROOT, "scripts/as-root"), again, { stdio: "inherit" }).status ?? 1);
  }

  const benches = benchesOf(binary, options);
  for (const { out } of benches) mkdirSync(join(out, "logs"), { recursive: true });
  const file = join(OUT, `${parts.join("-")}.md`);
  const results = new Results(parts);
  if (filter !== undefined) for (const part of ["tree", "run"] as const) results.disqualify(part, "filtered");
  const rounds = [
    options.rounds,
    ...[...options.ownRounds].map(([name, count]) => `${count} of \`${name}\``),
  ];
  const machine = `${availableParallelism()} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 1e9)} GB, Linux ${release()}`;
  const failures: string[] = [];
  const report = (): string =>
    [`${machine}. Workers: ${jobs}. Rounds: ${rounds.join(", ")}.`, ...failures, results.markdown()].join(
      "\n\n",
    );
  console.error(`Timing ${binary}${older ? ` and ${older}` : ""}. Results go to ${file} as they come.`);

  for (const part of parts) {
    await runPart(benches, part, (figures, isOlder) => {
      results.add(part, figures, isOlder);
      writeFileSync(file, `${report()}\n`);
    }).catch((error) => {
      complain(error, `${part}: `);
      results.disqualify(part, "a run failed");
      failures.push(`**\`${part}\` failed: ${error.message}.**`);
    });
  }
  writeFileSync(file, `${report()}\n`);
  console.log(`\n${report()}`);
}

// Exiting, unlike dying of the signal, stops the programs that were started.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(130));
await main().catch(complain);
