/** `expect(locator)` and `expect(page)`: an op that retries, and an assertion on its outcome. */

import type { Page } from "playwright-core";
import { AssertionError, assertionFailures, recordAssertion } from "../../api/expect/record";
import { unwrapDeep } from "../../core/provenance/unwrap";
import { Input } from "../../core/source/input";
import { errorsWithHelp, SuiteError } from "../../core/source/problem";
import { mustAwait } from "../../core/timeline/awaiting";
import { errorMessage, op } from "../../core/timeline/entry";
import { formatBlock, formatInline } from "../../core/timeline/format";
import { within } from "../../core/waiting";
import { urlPredicate } from "./arguments";
import {
  type Options,
  type Question,
  type RetryingMatcher,
  readArguments,
  retryingMatchers,
} from "./matchers";
import {
  type BrowserEntry,
  defaultTimeout,
  describeCall,
  listMatches,
  obstacle,
  pageUrl,
  ready,
  recordValue,
} from "./op";
import { describeTarget, subjectTarget, type Target } from "./target";

/** Playwright's first look has no time limit, so a page that is stuck gets this much more. */
const STUCK_MS = 5000;

export const RETRYING_MATCHERS: readonly string[] = Object.keys(retryingMatchers);

export interface Subject {
  value: unknown;
  negated: boolean;
  message: string | undefined;
}

interface Answer {
  matches: boolean;
  received?: { value?: unknown };
  errorMessage?: string;
}

interface Asked {
  _expect(expression: string, options: object): Promise<Answer>;
}

/** Whether only the retrying matchers make sense for this value. */
export function isRetried(value: unknown): boolean {
  const type = subjectTarget(value)?.type;
  return type === "Locator" || type === "Page";
}

export function retry(name: string, subject: Subject, given: unknown[]): Promise<void> {
  const matcher: RetryingMatcher = retryingMatchers[name as keyof typeof retryingMatchers];
  const target = subjectTarget(subject.value);
  if (target?.type !== matcher.on) {
    const [kind, example] =
      matcher.on === "Page" ? ["the browser", "browser"] : ["a locator", `browser.getByRole("button")`];
    const actual = target ? `a ${target.type}` : formatInline(unwrapDeep(subject.value), 100);
    throw new SuiteError(
      `${name} is for ${kind}, but got ${actual}`,
      `write expect(${example}).${name}(...)`,
    );
  }
  const [inputs, optionsInput] = readArguments(name, matcher, given.map(unwrapDeep));
  const args = inputs.map(({ value }) => value).filter((value) => value !== undefined);
  const options = optionsInput.value as Options;
  const ownTimeout =
    options.timeout === 0 ? 0 : optionsInput.get("timeout").optional((field) => field.milliseconds());
  const [first] = args;
  const { baseURL } = target.session.options;
  if (name === "toHaveURL" && typeof first === "string" && baseURL)
    inputs[0] = Input.argument("the URL", URL.parse(first, baseURL)?.href ?? first);
  const question =
    name === "toHaveURL" && typeof first === "function"
      ? urlPredicate(first as () => unknown)
      : matcher.ask(inputs, options);

  const written = subject.negated ? `not.${name}` : name;
  const detail = describeCall(target, written, args);
  const what = `expect(${detail.target ?? "browser"}).${written}`;
  const asking = op(what, detail, async (entry) => {
    await ready(target, detail);
    const timeout = ownTimeout ?? defaultTimeout(target);
    const answering = ask(target, question, subject.negated, timeout);
    const grace = target.tab()?.dialog ? 0 : STUCK_MS;
    const answer = await (timeout === 0 ? answering : within(timeout + grace, answering));
    detail.url = pageUrl(target);
    detail.value = recordValue(target, answer?.received?.value);
    return {
      entry,
      timeout,
      answer: answer ?? { matches: subject.negated, errorMessage: "the page did not answer" },
    };
  });
  const claim = (show: (value: unknown) => string): string => {
    const { timeout: _, ...rest } = options;
    const extra = Object.keys(rest).length > 0 ? [`(${formatInline(rest)})`] : [];
    return [subject.negated ? "not to" : "to", matcher.claim, ...args.map(show), ...extra].join(" ");
  };
  return mustAwait(
    what,
    asking.then((outcome) => judge({ ...outcome, target, subject, written, args, claim })),
  );
}

async function ask(
  target: Target,
  question: Question | ((url: URL) => unknown),
  isNot: boolean,
  timeout: number,
): Promise<Answer> {
  const page = target.raw() as unknown as Page;
  try {
    if (typeof question === "function") {
      await page.waitForURL((url) => Boolean(question(url)) !== isNot, { timeout, waitUntil: "commit" });
      return { matches: !isNot };
    }
    const { expression, ...rest } = question;
    const asked = (target.type === "Page" ? page.mainFrame() : target.raw()) as unknown as Asked;
    return await asked._expect(expression, { ...rest, isNot, timeout });
  } catch (error) {
    if ((error as Error).name === "TimeoutError") return { matches: isNot, received: { value: page.url() } };
    return { matches: isNot, errorMessage: errorMessage(error) };
  }
}

interface Outcome {
  entry: BrowserEntry;
  answer: Answer;
  timeout: number;
  target: Target;
  subject: Subject;
  written: string;
  args: unknown[];
  claim(show: (value: unknown) => string): string;
}

function judge({ entry, answer, timeout, target, subject, written, args, claim }: Outcome): void {
  const { negated, message } = subject;
  const passed = answer.matches !== negated;
  const mask = (value: unknown): unknown => target.session.passwords.hide(value);
  const show = (value: unknown): string =>
    formatInline(typeof value === "function" ? String(value) : mask(value), 300);
  const received = answer.received?.value;
  const assertion = recordAssertion({
    matcher: written,
    passed,
    message,
    link: { raw: received, origin: entry, path: [] },
    expected: args.length > 0 ? args.map(show).join(", ") : null,
    actual: received === undefined ? null : show(received),
    frames: entry.frames,
  });
  if (passed) return;

  const closed = target.tab()?.page.isClosed() ? "the page is closed" : undefined;
  const problem = obstacle(target) ?? closed ?? answer.errorMessage?.replace(/^Error: /, "");
  const listed = listMatches(problem ?? "");
  let finding: string;
  if (problem === "element(s) not found") finding = `after ${timeout} ms no element matched it`;
  else if (problem !== undefined) finding = target.session.passwords.hideInMarkup(listed ?? problem);
  else if (received === undefined) finding = `the page gave no answer in ${timeout} ms`;
  else if (written.includes("toBe")) finding = `after ${timeout} ms it was ${received}`;
  else finding = `after ${timeout} ms it was ${show(received)}${lookAlike(args.at(-1), received)}`;
  const reason = `expected ${describeTarget(target) ?? "the page"} ${claim(show)}, but ${finding}`;
  const error = new AssertionError(message === undefined ? reason : `${message}: ${reason}`);
  if (listed) errorsWithHelp.add(error);

  const expected = args.at(-1);
  const comparable =
    !negated && !problem && written.startsWith("toHave") && typeof expected === typeof received;
  const diff = comparable && (typeof expected === "string" || Array.isArray(expected));
  assertionFailures.set(error, {
    entry: assertion,
    expected: diff ? formatBlock(mask(expected)) : null,
    actual: diff ? formatBlock(mask(received)) : null,
  });
  throw error;
}

/** Printing escapes what can't be seen, but accents that are composed in two ways still look alike. */
function lookAlike(expected: unknown, received: unknown): string {
  if (typeof expected !== "string" || typeof received !== "string" || received.includes(expected)) return "";
  const same = received.normalize().includes(expected.normalize());
  return same ? " (the same letters in another Unicode form: see String.normalize)" : "";
}
