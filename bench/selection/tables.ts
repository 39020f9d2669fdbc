/** The figures, as Markdown. */

import { median } from "../engines/results";
import { BODY, OUTSIDE } from "./changes";
import type { Round } from "./results";
import type { Targets } from "./subject";
import { isWrong, type Trial } from "./trial";

const MOST_COST = 0.1;
export const ENOUGH_ROUNDS = 5;

const sum = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0);
const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;
const percent = (share: number): string => `${(share * 100).toFixed(1)}%`;
const verdict = (met: boolean): string => (met ? "met" : "**missed**");

function table(head: readonly string[], rows: readonly (string | number)[][]): string {
  const line = (cells: readonly (string | number)[]): string => `| ${cells.join(" | ")} |`;
  return [line(head), `|${"---|".repeat(head.length)}`, ...rows.map(line)].join("\n");
}

/** A change that stops the boot ends both runs alike, and says nothing about how much is selected. */
const thatBoot = (trials: readonly Trial[]): Trial[] => trials.filter((trial) => trial.broke !== "start");
const shares = (trials: readonly Trial[]): number[] => trials.map((trial) => trial.selected / trial.tests);

function byKind(trials: readonly Trial[]): string {
  const row = (name: string, own: readonly Trial[]): (string | number)[] => [
    name,
    own.length,
    own.filter((trial) => trial.broke === "test").length,
    own.filter((trial) => trial.broke === "start").length,
    own.filter((trial) => trial.ranAll).length,
    thatBoot(own).length > 0 ? percent(median(shares(thatBoot(own)))) : "",
    sum(own.map((trial) => trial.missed.length)),
  ];
  const kinds = [...Map.groupBy(trials, (trial) => trial.kind)].map(([kind, own]) => row(kind, own));
  return table(
    ["Kind", "Changes", "Broke a test", "Broke the start", "Ran all", "Median selection", "Failures skipped"],
    [...kinds, row("**all**", trials)],
  );
}

const ofKind = (trials: readonly Trial[], kind: string | undefined): Trial[] =>
  trials.filter((trial) => kind === undefined || trial.kind === kind);

function selectionRows(trials: readonly Trial[], { selection }: Targets): string[][] {
  return selection.flatMap(({ kind, most }) => {
    const all = ofKind(trials, kind);
    const own = shares(thatBoot(all));
    if (own.length === 0) return [];
    const stopped = Array.from({ length: all.length - own.length }, () => 1);
    const withStopped = `; median ${percent(median([...own, ...stopped]))} if the ${stopped.length} that broke the start count as 100%`;
    return [
      [
        `Selection, on ${own.length} changes${kind ? ` (${kind})` : ""}`,
        `median ${percent(median(own))}, mean ${percent(sum(own) / own.length)}${stopped.length > 0 ? withStopped : ""}`,
        `median at most ${Math.round(most * 100)}%: ${verdict(median(own) <= most)}`,
      ],
    ];
  });
}

function breakingRows(trials: readonly Trial[], { breaking }: Targets): string[][] {
  if (breaking === undefined || trials.length === 0) return [];
  const broke = trials.filter((trial) => trial.broke === "test").length;
  const target = `at least ${Math.round(breaking * 100)}%: ${verdict(broke >= breaking * trials.length)}`;
  return [["Changes that broke a test", `${broke} of ${trials.length}`, target]];
}

function savingRows(bodies: readonly Trial[]): string[][] {
  const timed = bodies.filter((trial) => trial.fullMs !== null);
  // Without the others, those that ran all would be all that is left.
  if (timed.length === 0 || timed.length < bodies.length) return [];
  const affected = timed.map((trial) => trial.affectedMs);
  const full = timed.flatMap((trial) => trial.fullMs ?? []);
  return [
    [
      `Time saved on ${timed.length} changes to a function's body, rebuilds included`,
      `${percent(1 - sum(affected) / sum(full))} of the total; median ${seconds(median(affected))} against ${seconds(median(full))}`,
      "",
    ],
  ];
}

function untimedRows(trials: readonly Trial[]): string[][] {
  const untimed = trials.filter((trial) => trial.fullMs === null).length;
  if (untimed === 0) return [];
  return [["Full runs by another binary, which give no times without `--retime`", String(untimed), ""]];
}

function outsideRows(outside: readonly Trial[]): string[][] {
  if (outside.length === 0) return [];
  const idle = outside.filter((trial) => !trial.started && trial.selected === 0).length;
  return [
    [
      "Changes outside the reach that built, booted and ran nothing",
      `${idle} of ${outside.length}, in a median of ${seconds(median(outside.map((trial) => trial.affectedMs)))}`,
      `all: ${verdict(idle === outside.length)}`,
    ],
  ];
}

function failureRows(trials: readonly Trial[]): string[][] {
  const shares = trials.flatMap((trial) => trial.failureShare ?? []);
  if (shares.length === 0) return [];
  const whole = median(shares.map((share) => share.whole));
  const afterBuild = median(shares.map((share) => share.afterBuild));
  return [
    [
      `Time to the first failure against a full run's, on ${shares.length} changes that skipped a test`,
      `median ${percent(whole)}, rebuilds included; ${percent(afterBuild)} from the end of the build`,
      `at most a third: ${verdict(whole <= 1 / 3)}; from the end of the build: ${verdict(afterBuild <= 1 / 3)}`,
    ],
  ];
}

function costRows(rounds: readonly Round[]): string[][] {
  if (rounds.length === 0) return [];
  const covered = median(rounds.map((round) => round.coveredMs));
  const plain = median(rounds.map((round) => round.plainMs));
  const each = rounds.map((round) => round.coveredMs / round.plainMs - 1);
  const cost = covered / plain - 1;
  const range = `${percent(Math.min(...each))} to ${percent(Math.max(...each))}`;
  return [
    [
      `What watching and coverage add to a full run, over ${rounds.length} rounds`,
      `${percent(cost)}; median ${seconds(covered)} against ${seconds(plain)}; by round ${range}`,
      `at most ${MOST_COST * 100}%: ${rounds.length < ENOUGH_ROUNDS ? "too few rounds" : verdict(cost <= MOST_COST)}`,
    ],
  ];
}

export function tables(
  trials: readonly Trial[],
  rounds: readonly Round[],
  targets: Targets = { selection: [] },
): string {
  const wrong = trials.filter(isWrong).length;
  const differing = trials.filter((trial) => trial.differed.length > 0).length;
  const figures = table(
    ["Figure", "Measured", "Target"],
    [
      [
        "Changes that `--affected` got wrong",
        `${wrong} of ${trials.length}`,
        `none: ${verdict(wrong === 0)}`,
      ],
      ["Changes on which a test ran in both, with different results", String(differing), ""],
      ...breakingRows(trials, targets),
      ...selectionRows(trials, targets),
      ...savingRows(thatBoot(ofKind(trials, BODY))),
      ...failureRows(trials),
      ...untimedRows(trials),
      ...outsideRows(ofKind(trials, OUTSIDE)),
      ...costRows(rounds),
    ],
  );
  return `${byKind(trials)}\n\n${figures}`;
}

export function describe(trial: Trial): string {
  const against =
    trial.fullMs === null ? "judged by an earlier full run" : `against ${seconds(trial.fullMs)}`;
  const full = trial.ranAll ? "was the full run" : against;
  const selected = trial.broke === "start" ? "" : `selected ${trial.selected} of ${trial.tests}, `;
  const broke = { nothing: "nothing", test: "a test", start: "the start" }[trial.broke];
  return [
    `broke ${broke}; ${selected}${seconds(trial.affectedMs)}, ${full}`,
    ...trial.missed.map((test) => `x skipped "${test}", which the full run did not pass`),
    ...trial.faults.map((fault) => `x ${fault}`),
    ...trial.differed.map((test) => `! "${test}" had different results in the two runs`),
  ]
    .map((line) => `     ${line}`)
    .join("\n");
}
