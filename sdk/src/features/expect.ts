/** `expect` and `expectRaw`. */

import { asymmetricMatchers } from "../api/expect/asymmetric";
import {
  brief,
  type Matcher,
  MatcherMisuse,
  type MatchResult,
  matchers,
  Thrown,
  UnawaitedValue,
} from "../api/expect/matchers";
import { AssertionError, assertionFailures, recordAssertion } from "../api/expect/record";
import { raise } from "../api/expect/soft";
import type { Expect, ExpectRaw } from "../api/types/expect";
import { acceptingWrapped } from "../core/provenance/functions";
import { extend, type Link, linkOf, takeLink } from "../core/provenance/link";
import { unwrapDeep, unwrapShallow } from "../core/provenance/unwrap";
import { callerFrames, type StackFrame } from "../core/source/frames";
import { misuses, SuiteError } from "../core/source/problem";
import { mustAwait } from "../core/timeline/awaiting";
import { formatBlock, formatInline } from "../core/timeline/format";
import { errorSources, oblige } from "../core/timeline/job";
import { everyPassword } from "../core/timeline/passwords";
import { isRetried, RETRYING_MATCHERS, retry } from "./browser/expect";
import { matchAriaSnapshot } from "./goldens/aria";
import { haveScreenshot } from "./goldens/screenshot";

/** All that was written before the matcher. */
interface Subject {
  value: unknown;
  link: Link | undefined;
  message: string | undefined;
  negated: boolean;
  isSoft: boolean;
  settling?: "resolves" | "rejects";
  /** How often `base64Decoded` was called. */
  decodings: number;
  /** Says that a matcher was called. */
  used: () => void;
}

class Expectation {
  readonly #subject: Subject;

  constructor(subject: Subject) {
    this.#subject = subject;
  }

  get not(): Expectation {
    return this.#with({ negated: !this.#subject.negated });
  }

  get resolves(): Expectation {
    return this.#with({ settling: "resolves" });
  }

  get rejects(): Expectation {
    return this.#with({ settling: "rejects" });
  }

  base64Decoded(): Expectation {
    return this.#with({ decodings: this.#subject.decodings + 1 });
  }

  #with(change: Partial<Subject>): Expectation {
    return new Expectation({ ...this.#subject, ...change });
  }

  static {
    const define = (name: string, run: (subject: Subject, args: unknown[]) => unknown): void => {
      function value(this: Expectation, ...args: unknown[]): unknown {
        this.#subject.used();
        return run(this.#subject, args);
      }
      Object.defineProperty(Expectation.prototype, name, { value: acceptingWrapped(value) });
    };
    for (const [name, matcher] of Object.entries(matchers))
      define(name, (subject, args) => match(subject, name, matcher, args));
    for (const name of RETRYING_MATCHERS) define(name, (subject, args) => retry(name, subject, args));
    define("toHaveScreenshot", haveScreenshot);
    define("toMatchAriaSnapshot", matchAriaSnapshot);
  }
}

function match(subject: Subject, name: string, matcher: Matcher, args: unknown[]): unknown {
  if (isRetried(subject.value)) {
    throw new SuiteError(
      `${name} is for a value, and can't look into a locator or a page`,
      "use a retrying matcher such as toBeVisible or toHaveText, or read a value first",
    );
  }
  const call = { name, matcher, args: args.map(unwrapDeep), frames: callerFrames() };
  if (!subject.settling) return judge(subject, call);
  const what = `expect(...).${subject.settling}.${name}`;
  return mustAwait(what, settleThenJudge(subject, call), undefined, call.frames);
}

interface Call {
  name: string;
  matcher: Matcher;
  args: unknown[];
  frames: StackFrame[];
}

async function settleThenJudge(subject: Subject, call: Call): Promise<void> {
  const promise = typeof subject.value === "function" ? subject.value() : subject.value;
  const refuse = (value: unknown, reason: string): void => {
    const matcher = (): never => {
      throw new MatcherMisuse(reason);
    };
    judge({ ...subject, value, decodings: 0 }, { ...call, matcher });
  };
  if (!isThenable(promise))
    return refuse(promise, "the value must be a promise: don't await it inside expect(...)");
  let value: unknown;
  try {
    value = await promise;
  } catch (error) {
    if (subject.settling === "resolves")
      return refuse(error, `the promise rejected with ${formatInline(error)}`);
    const origin = errorSources.get(error as object)?.entry;
    const link = origin && { raw: error, origin, path: [] };
    return judge({ ...subject, value: call.name === "toThrow" ? new Thrown(error) : error, link }, call);
  }
  if (subject.settling === "rejects")
    return refuse(value, `the promise resolved to ${brief(unwrapDeep(value))}`);
  return judge({ ...subject, value, link: takeLink(value) }, call);
}

function isThenable(value: unknown): boolean {
  return typeof (value as PromiseLike<unknown> | null | undefined)?.then === "function";
}

function judge(subject: Subject, call: Call): void {
  const { negated, message, settling } = subject;
  const matcher = [settling, negated && "not", call.name].filter(Boolean).join(".");
  let link = subject.link ?? linkOf(subject.value);
  let actual = subject.value instanceof Thrown ? subject.value : unwrapDeep(subject.value);
  let result: MatchResult | MatcherMisuse;
  try {
    if (isThenable(actual))
      throw new UnawaitedValue("the value is a promise: await it, or use .resolves or .rejects");
    if (call.args.some(isThenable)) throw new UnawaitedValue("the argument is a promise: await it");
    for (let done = 0; done < subject.decodings; done++) {
      actual = decodeBase64(actual);
      link &&= extend(link, actual, "<base64Decoded>");
    }
    result = call.matcher(actual, ...call.args);
  } catch (error) {
    if (!(error instanceof MatcherMisuse)) throw error;
    result = error;
  }
  if (actual instanceof Thrown) actual = actual.error;

  const shown = everyPassword.hide(actual);
  const args = everyPassword.hide(call.args);
  const passed = !(result instanceof MatcherMisuse) && result.pass !== negated;
  const entry = recordAssertion({
    matcher,
    passed,
    message,
    link,
    expected: args.length > 0 ? args.map((argument) => formatInline(argument)).join(", ") : null,
    actual: formatInline(shown),
    frames: call.frames,
  });
  if (passed) return;

  // A hint may quote part of a password.
  if (!(result instanceof MatcherMisuse) && (!Object.is(shown, actual) || args !== call.args))
    result = { ...result, hint: undefined };
  const reason = everyPassword.hideInMessage(
    result instanceof MatcherMisuse ? `${matcher}: ${result.message}` : explain(result, shown, negated),
  );
  const error = new AssertionError(message === undefined ? reason : `${message}: ${reason}`);
  if (result instanceof UnawaitedValue) misuses.add(error);
  const diff = result instanceof MatcherMisuse || negated ? undefined : everyPassword.hide(result.diff?.());
  // Without a diff, the value is shown only when the message had to abridge it.
  const abridged = brief(shown) !== formatInline(shown);
  assertionFailures.set(error, {
    entry,
    expected: diff ? formatBlock(diff.expected) : null,
    actual: diff ? formatBlock(diff.actual) : abridged ? formatBlock(shown) : null,
  });
  raise(error, subject.isSoft);
}

function explain(result: MatchResult, actual: unknown, negated: boolean): string {
  const sentence = `expected ${brief(actual)} ${negated ? "not " : ""}${result.claim}`;
  return result.hint ? `${sentence} (${result.hint})` : sentence;
}

function decodeBase64(value: unknown): string {
  const text = typeof value === "string" ? value.replace(/\s/g, "") : undefined;
  // Buffer.from skips what it can't read, and a negated matcher would then pass on the rest.
  if (text === undefined || !/^[\w+/-]*={0,2}$/.test(text) || text.replace(/=/g, "").length % 4 === 1) {
    throw new MatcherMisuse(`the value must be base64 text, but is ${brief(value)}`);
  }
  return Buffer.from(text, "base64").toString();
}

function begin(value: unknown, link: Link | undefined, message: unknown, isSoft: boolean): Expectation {
  const used = oblige({
    complaint: "expect(...) has no matcher, so it checks nothing",
    help: "call one, such as .toBe(true)",
    frames: callerFrames(),
  });
  const words = message === undefined ? undefined : String(message);
  return new Expectation({ value, link, message: words, negated: false, isSoft, decodings: 0, used });
}

function beginRaw(args: unknown[], isSoft: boolean): Expectation {
  const [message, value] = args;
  if (args.length < 2 || typeof unwrapShallow(message) !== "string") {
    throw new SuiteError("expectRaw takes a message, then the value", `write expectRaw("what it is", value)`);
  }
  return begin(value, linkOf(value), message, isSoft);
}

export const expect: Expect = Object.assign(
  (value: unknown, message?: unknown) => begin(value, takeLink(value), message, false),
  asymmetricMatchers,
  { soft: (value: unknown, message?: unknown) => begin(value, takeLink(value), message, true) },
) as unknown as Expect;

export const expectRaw: ExpectRaw = Object.assign((...args: unknown[]) => beginRaw(args, false), {
  soft: (...args: unknown[]) => beginRaw(args, true),
}) as unknown as ExpectRaw;
