/** Judges a run of `--affected` by a full run of the same change. */

import { type Change, OUTSIDE } from "./changes";
import type { Run } from "./copies";

export interface Trial {
  number: number;
  kind: string;
  label: string;
  /** What the change broke in the full run. `start` is the suite's loading, a build or the boot. */
  broke: "nothing" | "test" | "start";
  tests: number;
  /** Ancestors and blocked tests count. */
  selected: number;
  started: boolean;
  affectedMs: number;
  /** Null where `--affected` skipped no test, and so was the full run. */
  fullMs: number | null;
  /** The time to the first failure, over a full run's. Null unless both ran, and had one. */
  failureShare: number | null;
  /** Tests that failed or were blocked in the full run, and that `--affected` skipped. */
  missed: string[];
  /** Tests that both ran, with different results. */
  differed: string[];
  /** Any other broken promise. */
  faults: string[];
}

export function skippedNothing(run: Run): boolean {
  return run.exitCode !== 2 && ![...run.statuses.values()].includes("unaffected");
}

export function isWrong({ missed, faults }: Trial): boolean {
  return missed.length + faults.length > 0;
}

export function judge({ number, kind, label }: Change, affected: Run, full: Run): Trial {
  const isSelected = (test: string): boolean =>
    (affected.statuses.get(test) ?? "unaffected") !== "unaffected";
  const selected = [...affected.statuses.keys()].filter(isSelected);
  const broken = [...full.statuses].filter(([, status]) => status === "failed" || status === "blocked");
  const stopped = affected.exitCode === 2 || full.exitCode === 2;

  const faults: string[] = [];
  if (stopped && affected.exitCode !== full.exitCode) {
    faults.push(
      `--affected ended with exit code ${affected.exitCode}, and the full run with ${full.exitCode}`,
    );
  }
  if (kind === OUTSIDE && (affected.started || selected.length > 0)) {
    faults.push("something was built, booted or run for a change outside the reach");
  }
  return {
    number,
    kind,
    label,
    broke: full.exitCode === 2 ? "start" : broken.length > 0 ? "test" : "nothing",
    tests: affected.statuses.size,
    selected: selected.length,
    started: affected.started,
    affectedMs: Math.round(affected.wallMs),
    fullMs: full === affected ? null : Math.round(full.wallMs),
    failureShare:
      full !== affected && affected.failureMs && full.failureMs ? affected.failureMs / full.failureMs : null,
    missed: stopped ? [] : broken.map(([test]) => test).filter((test) => !isSelected(test)),
    differed: stopped
      ? []
      : selected.filter((test) => affected.statuses.get(test) !== full.statuses.get(test)),
    faults,
  };
}
