/** `bench/run`: runs each part's contenders in interleaved rounds. */

import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, release, totalmem } from "node:os";
import { join } from "node:path";
import { type Bench, type Figures, OUT, type Prepare, ROOT } from "./bench";
import { refusal } from "./forkspec";
import { findBinary, type PartName, readOptions, USAGE } from "./options";
import { against } from "./parts/against";
import { edit } from "./parts/edit";
import { fork } from "./parts/fork";
import { heap } from "./parts/heap";
import { light, scale } from "./parts/miniflux";
import { tree } from "./parts/tree";
import { installPlaywright } from "./playwright";
import { Problem } from "./problem";
import { amount, Results } from "./results";

const PARTS: Record<PartName, Prepare> = { fork, heap, edit, scale, tree, light, against };

async function runPart(
  bench: Bench,
  name: PartName,
  rounds: number,
  keep: (figures: Figures) => void,
): Promise<void> {
  console.error(`${name}: preparing, untimed`);
  const part = await PARTS[name](bench);
  const contenders = Object.entries(part.contenders);
  try {
    for (let round = 1; round <= rounds; round++) {
      // The order is reversed each round, so that a drift in the machine's speed favours nobody.
      for (const [contender, measure] of round % 2 ? contenders : contenders.toReversed()) {
        const stem = join(OUT, "logs", `${name}-${contender}-${round}`);
        const figures = Object.entries(await measure(stem));
        const lacking = figures.find(([, value]) => !Number.isFinite(value));
        if (lacking) throw refusal(stem, `the run gave no figure for "${lacking[0]}"`);
        keep(Object.fromEntries(figures));
        const [first = "", value = 0] = figures[0] ?? [];
        console.error(`${name}: round ${round} of ${rounds}  ${amount(first, value).padStart(8)}  ${first}`);
      }
    }
  } finally {
    await part.end?.();
  }
}

function complain(error: unknown, prefix = ""): void {
  if (!(error instanceof Problem)) throw error;
  console.error(`x ${prefix}${error.message}\n  help: ${error.help}`);
  process.exitCode = error.exitCode;
}

async function main(): Promise<void> {
  const { help, parts, rounds, ...rest } = readOptions();
  if (help) return console.log(USAGE);
  const bench: Bench = { ...rest, binary: findBinary() };
  if (parts.includes("tree")) installPlaywright();
  if (process.getuid?.() !== 0) {
    const again = ["env", `FORKSPEC=${bench.binary}`, join(ROOT, "bench/run"), ...process.argv.slice(2)];
    process.exit(spawnSync(join(ROOT, "scripts/as-root"), again, { stdio: "inherit" }).status ?? 1);
  }

  mkdirSync(join(OUT, "logs"), { recursive: true });
  const file = join(OUT, `${parts.join("-")}.md`);
  const results = new Results();
  if (bench.filter !== undefined)
    for (const part of ["tree", "against"]) results.disqualify(part, "filtered");
  const machine = `${availableParallelism()} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 1e9)} GB, Linux ${release()}`;
  const failures: string[] = [];
  const report = (): string =>
    [`${machine}. Workers: ${bench.jobs}. Rounds: ${rounds}.`, ...failures, results.markdown()].join("\n\n");
  console.error(`Timing ${bench.binary}. Results go to ${file} as they come.`);

  for (const part of parts) {
    await runPart(bench, part, rounds, (figures) => {
      results.add(part, figures);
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
