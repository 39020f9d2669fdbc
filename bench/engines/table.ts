/** The figures of all rounds, side by side. */

import { ENGINES, type Engine, type Run, type RunRecord } from "./measure";

const TARGET = 3;
export const ENOUGH_ROUNDS = 3;

function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (index: number): number => sorted[index] ?? Number.NaN;
  return (at((sorted.length - 1) >> 1) + at(sorted.length >> 1)) / 2;
}

export function seconds(ms: number): string {
  return `${(ms / 1000).toFixed(1)} s`;
}

/** Rounded down, so that a near miss never reads as the target. */
function times(ratio: number): string {
  return (Math.floor(ratio * 100) / 100).toFixed(2);
}

function range(values: readonly number[], format: (value: number) => string): string {
  return `${format(Math.min(...values))} to ${format(Math.max(...values))}`;
}

type Cell = (runs: readonly Run[]) => string;

const wallTimes = (runs: readonly Run[]): number[] => runs.map((run) => run.wallMs);

/** How many there are in a run, and the median over all rounds. */
function countAndMedian(read: (record: RunRecord) => number[]): Cell {
  return (runs) => {
    const rounds = runs.map((run) => read(run.record));
    const all = rounds.flat();
    if (all.length === 0) return "-";
    return `${median(rounds.map((round) => round.length))} × ${Math.round(median(all))} ms`;
  };
}

function step(name: string): Cell {
  return countAndMedian(({ timings }) => timings.filter((t) => t.step === name).map((t) => t.durationMs));
}

const ROWS: [string, Cell][] = [
  ["wall time, median", (runs) => seconds(median(wallTimes(runs)))],
  ["wall time, spread", (runs) => range(wallTimes(runs), seconds)],
  ["boot", step("boot")],
  ["dump", step("dump")],
  ["restore", step("restore")],
  ["fork", countAndMedian(({ tests }) => tests.flatMap((test) => test.forkMs ?? []))],
  ["test", countAndMedian(({ tests }) => tests.map((test) => test.durationMs))],
  ["replayed ancestor", step("replay")],
];

/** `runs` has one run on each engine for each round, in the order of the rounds. */
export function table(runs: readonly Run[]): string {
  const on = (engine: Engine): Run[] => runs.filter((run) => run.engine === engine);
  const line = (label: string, cells: readonly string[]): string =>
    label.padEnd(18) + cells.map((cell) => cell.padStart(22)).join("");

  const [criu, replay] = [wallTimes(on("criu")), wallTimes(on("replay"))];
  const ratio = median(replay) / median(criu);
  const byRound = criu.map((ms, round) => (replay[round] ?? Number.NaN) / ms);
  const outcome = ratio >= TARGET ? "met" : "missed";
  const verdict = criu.length >= ENOUGH_ROUNDS ? outcome : `not judged on fewer than ${ENOUGH_ROUNDS} rounds`;

  return [
    line("", ENGINES),
    ...ROWS.map(([label, cell]) =>
      line(
        label,
        ENGINES.map((engine) => cell(on(engine))),
      ),
    ),
    "",
    "Steps are the count in one run × the median time. A fork lasts until its test can start.",
    "",
    `Ratio    replay takes ${times(ratio)} times as long as criu (by round: ${range(byRound, times)})`,
    `Target   at least ${TARGET}: ${verdict}`,
  ].join("\n");
}
