/** Judges a run of `--affected` by a full run of the same change. */

import { type Change, OUTSIDE } from "./changes";
import type { Run } from "./copies";
import type { FullRun } from "./oracle";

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
  /** Whether `--affected` skipped no test, and so was the full run. */
  ranAll: boolean;
  /** Null if another binary made the full run. */
  fullMs: number | null;
  /** The time to the first failure, over a full run's. Null unless both were timed, and had one. */
  failureShare: { whole: number; afterBuild: number } | null;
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

/** Whether the two runs disagree in any way. */
export function isDoubtful(trial: Trial): boolean {
  return isWrong(trial) || trial.differed.length > 0;
}

export function isWrong({ missed, faults }: Trial): boolean {
  return missed.length + faults.length > 0;
}

/** The full run finds the image that `--affected` built, so it is charged for that build. */
function times(affected: Run, full: FullRun): Pick<Trial, "fullMs" | "failureShare"> {
  if (!full.timed) return { fullMs: null, failureShare: null };
  const spared = Math.max(0, affected.buildMs - full.buildMs);
  const fullMs = Math.round(full.wallMs + spared);
  if (affected.failureMs === null || full.failureMs === null) return { fullMs, failureShare: null };
  const [own, other] = [affected.failureMs, full.failureMs + spared];
  // On a busy machine, the full run may have failed in less time than the other took to build.
  const afterBuild = (own - affected.builtMs) / Math.max(1, other - affected.builtMs);
  return { fullMs, failureShare: { whole: own / other, afterBuild } };
}

/** `other` is null where `--affected` skipped nothing. */
export function judge({ number, kind, label }: Change, affected: Run, other: FullRun | null): Trial {
  const full = other ?? affected;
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
    ranAll: other === null,
    ...(other ? times(affected, other) : { fullMs: Math.round(affected.wallMs), failureShare: null }),
    missed: stopped ? [] : broken.map(([test]) => test).filter((test) => !isSelected(test)),
    differed: stopped
      ? []
      : selected.filter((test) => affected.statuses.get(test) !== full.statuses.get(test)),
    faults,
  };
}
