/** The figures of all rounds, as Markdown. */

import type { Figures, PartName } from "./bench";
import { OLDER, TARGETS, type Target } from "./targets";

export const ENOUGH_ROUNDS = 3;

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (index: number): number => sorted[index] ?? Number.NaN;
  return (at((sorted.length - 1) >> 1) + at(sorted.length >> 1)) / 2;
}

export function amount(name: string, value: number): string {
  if (name.endsWith("MB")) return `${Math.round(value)} MB`;
  if (name.endsWith("%")) return `${Math.round(value)}%`;
  return value < 1000 ? `${Math.round(value)} ms` : `${(value / 1000).toFixed(value < 10_000 ? 2 : 1)} s`;
}

function range(values: readonly number[], format: (value: number) => string): string {
  return `${format(Math.min(...values))} to ${format(Math.max(...values))}`;
}

function cells(name: string, values: readonly number[] | undefined): string[] {
  return values ? [amount(name, median(values)), range(values, (value) => amount(name, value))] : ["", ""];
}

function table(header: readonly string[], rows: readonly string[][]): string {
  const line = (cells: readonly string[]): string => `| ${cells.join(" | ")} |`;
  return [line(header), `|${"---|".repeat(header.length)}`, ...rows.map(line)].join("\n");
}

/** By part, then by figure: one value for each round. */
type Rounds = Map<PartName, Map<string, number[]>>;

export class Results {
  readonly #newer: Rounds = new Map();
  readonly #older: Rounds = new Map();
  readonly #unjudged = new Map<PartName, string>();

  /** Only these parts' targets are shown. */
  constructor(readonly parts: readonly PartName[]) {}

  add(part: PartName, figures: Figures, isOlder: boolean): void {
    const rounds = isOlder ? this.#older : this.#newer;
    const known = rounds.get(part) ?? new Map<string, number[]>();
    rounds.set(part, known);
    for (const [name, value] of Object.entries(figures)) known.set(name, [...(known.get(name) ?? []), value]);
  }

  /** The part's figures are still shown, but meet no target. */
  disqualify(part: PartName, reason: string): void {
    this.#unjudged.set(part, reason);
  }

  markdown(): string {
    const rows = TARGETS.filter(({ part }) => this.parts.includes(part)).map((target) => this.#judge(target));
    const parts = [...this.#newer].map(([part, figures]) => {
      const older = this.#older.get(part);
      return table(
        [`\`${part}\``, "Median", "Spread", ...(older ? ["The older binary", "Spread"] : [])],
        [...figures].map(([name, values]) => [
          name.replace(/, (MB|%)$/, ""),
          ...cells(name, values),
          ...(older ? cells(name, older.get(name)) : []),
        ]),
      );
    });
    return [table(["Measure", "Target", "Figure", "By round", "Verdict"], rows), ...parts].join("\n\n");
  }

  #judge({ measure, part, of, against, atLeast, atMost }: Target): string[] {
    const unit = against ? "×" : "MB";
    const bound =
      atLeast === undefined ? `at most ${Number(atMost?.toFixed(3))} ${unit}` : `at least ${atLeast} ${unit}`;
    const read = (name: string, from = this.#newer): number[] => from.get(part)?.get(name) ?? [];
    const above = read(of);
    const below = against === OLDER ? read(of, this.#older) : against ? read(against) : above.map(() => 1);
    const rounds = Math.min(above.length, below.length);
    if (rounds === 0) return [measure, bound, "", "", "not measured"];

    // Rounded away from the target, so that a near miss never reads as a hit.
    const round = atLeast === undefined ? Math.ceil : Math.floor;
    const digits = against ? ((atMost ?? 1) < 1 ? 3 : 2) : 0;
    const format = (value: number): string => (round(value * 10 ** digits) / 10 ** digits).toFixed(digits);
    const figure = against ? median(above) / median(below) : Math.max(...above);
    const byRound = above.slice(0, rounds).map((value, index) => value / (below[index] ?? Number.NaN));
    const outcome =
      figure >= (atLeast ?? 0) && figure <= (atMost ?? Number.POSITIVE_INFINITY) ? "met" : "missed";
    const few = rounds < ENOUGH_ROUNDS ? ` (only ${rounds} of ${ENOUGH_ROUNDS} rounds)` : "";
    const verdict = this.#unjudged.has(part) ? `not judged: ${this.#unjudged.get(part)}` : outcome + few;
    return [measure, bound, `${format(figure)} ${unit}`, range(byRound, format), verdict];
  }
}
