/** What all retrying matchers share: their subject, their op, and the assertion on its outcome. */

import { AssertionError, assertionFailures, recordAssertion } from "../../api/expect/record";
import { raise } from "../../api/expect/soft";
import { unwrapDeep } from "../../core/provenance/unwrap";
import type { Input } from "../../core/source/input";
import { errorsWithHelp, SuiteError } from "../../core/source/problem";
import { mustAwait } from "../../core/timeline/awaiting";
import { op } from "../../core/timeline/entry";
import { formatInline } from "../../core/timeline/format";
import { listNearMisses } from "./near-misses";
import { type BrowserEntry, defaultTimeout, describeCall, listMatches, obstacle, pageUrl, ready } from "./op";
import { describeTarget, subjectTarget, type Target } from "./target";

export const NOT_FOUND = "element(s) not found";

export interface Subject {
  value: unknown;
  negated: boolean;
  isSoft: boolean;
  message: string | undefined;
}

export interface Verdict {
  /** For the assertion's row. */
  expected: string | null;
  actual: string | null;
  failure?: Failure;
}

export interface Failure {
  /** Continues "expected the locator to". */
  claim: string;
  /** Continues "but". */
  finding: string;
  help?: string;
  diff?: { expected: string; actual: string };
}

export interface Check {
  name: string;
  subject: Subject;
  target: Target;
  /** For the op's row. */
  args: readonly unknown[];
  options: Input;
  judge(timeout: number, entry: BrowserEntry): Promise<Verdict>;
}

export function findTarget(name: string, subject: Subject, types: readonly ("Locator" | "Page")[]): Target {
  const target = subjectTarget(subject.value);
  if (target && types.some((type) => type === target.type)) return target;
  const kinds = types.map((type) => (type === "Page" ? "the browser" : "a locator"));
  const example = types[0] === "Page" ? "browser" : `browser.getByRole("button")`;
  const actual = target ? `a ${target.type}` : formatInline(unwrapDeep(subject.value), 100);
  throw new SuiteError(
    `${name} is for ${kinds.join(" or ")}, but got ${actual}`,
    `write expect(${example}).${name}(...)`,
  );
}

export function runCheck({ name, subject, target, args, options, judge }: Check): Promise<void> {
  const given = options.get("timeout");
  const ownTimeout = given.value === 0 ? 0 : given.optional((field) => field.milliseconds());
  const written = subject.negated ? `not.${name}` : name;
  const detail = describeCall(target, written, args);
  const what = `expect(${detail.target ?? "browser"}).${written}`;
  const judging = op(what, detail, async (entry) => {
    await ready(target, detail);
    const verdict = await judge(ownTimeout ?? defaultTimeout(target), entry);
    detail.url = pageUrl(target);
    return { entry, verdict, nearMisses: verdict.failure && (await listNearMisses(target)) };
  });
  const concluding = judging.then(({ entry, verdict: { expected, actual, failure }, nearMisses }) => {
    const { message, negated, isSoft } = subject;
    const assertion = recordAssertion({
      matcher: written,
      passed: !failure,
      message,
      link: { raw: actual, origin: entry, path: [] },
      expected,
      actual,
      frames: entry.frames,
    });
    if (!failure) return;
    const { claim, finding, help, diff } = failure;
    const reason = `expected ${describeTarget(target) ?? "the page"} ${negated ? "not " : ""}to ${claim}, but ${finding}`;
    const lines = [message === undefined ? reason : `${message}: ${reason}`, nearMisses, help];
    const error = new AssertionError(lines.filter(Boolean).join("\n"));
    if (help) errorsWithHelp.add(error);
    assertionFailures.set(error, {
      entry: assertion,
      expected: diff?.expected ?? null,
      actual: diff?.actual ?? null,
    });
    raise(error, isSoft);
  });
  return mustAwait(what, concluding);
}

/** Why the page gave nothing to judge, if anything but its content is the cause. */
export function explainProblem(
  target: Target,
  error: string | undefined,
  timeout: number,
): Pick<Failure, "finding" | "help"> | undefined {
  const closed = target.tab()?.page.isClosed() ? "the page is closed" : undefined;
  const problem = obstacle(target) ?? closed ?? error?.replace(/^Error: /, "");
  if (problem === undefined) return undefined;
  if (problem === NOT_FOUND) return { finding: `after ${timeout} ms no element matched it` };
  const listed = listMatches(problem);
  const text = target.session.passwords.hideInMarkup(listed ?? problem);
  const end = listed ? text.lastIndexOf("\n") : text.length;
  return { finding: text.slice(0, end), help: text.slice(end + 1) };
}
