/** `expect(locator)` and `expect(page)`: an op that retries, and an assertion on its outcome. */

import { unwrapDeep } from "../../core/provenance/unwrap";
import { Input } from "../../core/source/input";
import { formatBlock, formatInline } from "../../core/timeline/format";
import { urlPredicate } from "./arguments";
import { ask } from "./ask";
import { type Options, type RetryingMatcher, readArguments, retryingMatchers } from "./matchers";
import { type BrowserEntry, recordValue } from "./op";
import { subjectTarget } from "./target";
import { explainProblem, findTarget, runCheck, type Subject, type Verdict } from "./verdict";

export const RETRYING_MATCHERS: readonly string[] = Object.keys(retryingMatchers);

/** Whether only the retrying matchers make sense for this value. */
export function isRetried(value: unknown): boolean {
  const type = subjectTarget(value)?.type;
  return type === "Locator" || type === "Page";
}

export function retry(name: string, subject: Subject, given: unknown[]): Promise<void> {
  const matcher: RetryingMatcher = retryingMatchers[name as keyof typeof retryingMatchers];
  const target = findTarget(name, subject, [matcher.on]);
  const [inputs, optionsInput] = readArguments(name, matcher, given.map(unwrapDeep));
  const args = inputs.map(({ value }) => value).filter((value) => value !== undefined);
  const options = optionsInput.value as Options;
  const [first] = args;
  const { baseURL } = target.session.options;
  if (name === "toHaveURL" && typeof first === "string" && baseURL)
    inputs[0] = Input.argument("the URL", URL.parse(first, baseURL)?.href ?? first);
  const question =
    name === "toHaveURL" && typeof first === "function"
      ? urlPredicate(first as () => unknown)
      : matcher.ask(inputs, options);

  const mask = (value: unknown): unknown => target.session.passwords.hide(value);
  const show = (value: unknown): string =>
    formatInline(typeof value === "function" ? String(value) : mask(value), 300);
  const judge = async (timeout: number, entry: BrowserEntry): Promise<Verdict> => {
    const answer = await ask(target, question, subject.negated, timeout);
    const received = answer.received?.value;
    entry.detail.value = recordValue(target, received);
    const row = {
      expected: args.length > 0 ? args.map(show).join(", ") : null,
      actual: received === undefined ? null : show(received),
    };
    if (answer.matches !== subject.negated) return row;

    const { timeout: _, ...rest } = options;
    const extra = Object.keys(rest).length > 0 ? [`(${formatInline(rest)})`] : [];
    const claim = [matcher.claim, ...args.map(show), ...extra].join(" ");
    const problem = explainProblem(target, answer.errorMessage, timeout);
    if (problem) return { ...row, failure: { claim, ...problem } };

    const expected = args.at(-1);
    let finding: string;
    if (received === undefined) finding = `the page gave no answer in ${timeout} ms`;
    else if (name.startsWith("toBe")) finding = `after ${timeout} ms it was ${received}`;
    else finding = `after ${timeout} ms it was ${show(received)}${lookAlike(expected, received)}`;
    const comparable = !subject.negated && name.startsWith("toHave") && typeof expected === typeof received;
    const diff =
      comparable && (typeof expected === "string" || Array.isArray(expected))
        ? { expected: formatBlock(mask(expected)), actual: formatBlock(mask(received)) }
        : undefined;
    return { ...row, failure: { claim, finding, diff } };
  };
  return runCheck({ name, subject, target, args, options: optionsInput, judge });
}

/** Printing escapes what can't be seen, but accents that are composed in two ways still look alike. */
function lookAlike(expected: unknown, received: unknown): string {
  if (typeof expected !== "string" || typeof received !== "string" || received.includes(expected)) return "";
  const same = received.normalize().includes(expected.normalize());
  return same ? " (the same letters in another Unicode form: see String.normalize)" : "";
}
