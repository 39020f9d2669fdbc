/** `ctx.poll`: many attempts, one row in the timeline. */

import { unwrapDeep } from "../../core/provenance/unwrap";
import { Input } from "../../core/source/input";
import { errorsWithHelp, SuiteError } from "../../core/source/problem";
import { keepEffects } from "../../core/timeline/effects";
import { type DetailOf, errorMessage, op, type TimelineEntry } from "../../core/timeline/entry";
import { formatInline } from "../../core/timeline/format";
import { type Attempt, runInScope } from "../../core/timeline/job";
import { recordText } from "../../core/timeline/payload";
import { DEFAULT_TIMEOUT_MS, within } from "../../core/waiting";
import { wrap } from "../../core/wrapping/wrap";
import { isNotYet } from "./arrival";

const FIRST_PAUSE_MS = 10;
const LONGEST_PAUSE_MS = 250;

type PollEntry = TimelineEntry<DetailOf<"poll">>;
type Outcome = { value: unknown } | { error: unknown };

export class PollTimeout extends Error {
  override name = "PollTimeout";
}

export function poll(label: string, probe: () => unknown, options: unknown = {}): Promise<unknown> {
  Input.argument("a poll's label", label).string();
  Input.argument(`the probe of poll "${label}"`, probe).callback();
  const input = Input.argument(`poll "${label}"`, options).fields(["timeout", "interval"]);
  const timeout = input.get("timeout").optional((field) => field.milliseconds()) ?? DEFAULT_TIMEOUT_MS;
  const interval = input.get("interval").optional((field) => field.milliseconds());

  return op(`poll "${label}"`, { kind: "poll", label, attempts: 0, value: null }, async (entry) => {
    const deadline = performance.now() + timeout;
    let last: { attempt: Attempt; outcome: Outcome } | undefined;
    for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
      const attempt = newAttempt(entry);
      entry.detail.attempts++;
      const probing = tryProbe(entry, attempt, probe);
      const outcome = await within(Math.max(0, deadline - performance.now()), probing);
      if (!outcome) {
        // An attempt that the deadline cut short says less than the one before it.
        keep(entry, last?.attempt ?? attempt);
        throw timedOut(entry, timeout, last?.outcome);
      }
      last = { attempt, outcome };
      entry.detail.value = "value" in outcome ? recordText(formatInline(outcome.value)) : null;
      if ("value" in outcome && !isNotYet(outcome.value)) {
        keep(entry, attempt);
        const owed = entry.scope?.attempt ?? entry.scope?.job;
        for (const obligation of attempt.obligations) owed?.obligations.add(obligation);
        return wrap(outcome.value, entry);
      }
      if ("error" in outcome && outcome.error instanceof SuiteError) {
        keep(entry, attempt);
        throw outcome.error;
      }
      entry.publish();
      const left = deadline - performance.now();
      await Bun.sleep(Math.max(0, Math.min(interval ?? pause, left)));
      if (left <= (interval ?? pause)) {
        keep(entry, attempt);
        throw timedOut(entry, timeout, outcome);
      }
    }
  });
}

function newAttempt(entry: PollEntry): Attempt {
  const outer = entry.scope?.attempt ?? null;
  return { entries: [], obligations: new Set(), effects: [], isKept: false, outer, softErrors: [] };
}

async function tryProbe(entry: PollEntry, attempt: Attempt, probe: () => unknown): Promise<Outcome> {
  try {
    const scope = entry.scope && { job: entry.scope.job, parent: entry, attempt };
    const value = unwrapDeep(await runInScope(scope, probe));
    const [error] = attempt.softErrors;
    return error ? { error } : { value };
  } catch (error) {
    return { error };
  }
}

/** Makes an attempt's events the poll's children. An enclosing poll holds them back in turn. */
function keep(entry: PollEntry, attempt: Attempt): void {
  const outer = entry.scope?.attempt;
  for (const child of attempt.entries) {
    if (outer) outer.entries.push(child);
    else child.release();
  }
  keepEffects(attempt, entry.scope);
}

function timedOut(entry: PollEntry, timeout: number, last: Outcome | undefined): PollTimeout {
  const { label, attempts } = entry.detail;
  const head = `poll "${label}" timed out after ${timeout} ms and ${attempts} attempt${attempts === 1 ? "" : "s"}`;
  if (!last) return new PollTimeout(`${head}: the probe never returned`);
  if ("value" in last) {
    const error = new PollTimeout(`${head}: the last gave ${formatInline(last.value)}`);
    if ((last.value ?? false) === false) return error;
    error.message += '\nhelp: zero and empty values mean "not yet": to wait for one, return a comparison';
    errorsWithHelp.add(error);
    return error;
  }
  return new PollTimeout(`${head}: the last threw: ${errorMessage(last.error)}`, { cause: last.error });
}
