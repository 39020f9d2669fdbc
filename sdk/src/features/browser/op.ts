/** Puts a call to Playwright in the timeline, and words its failure. */

import { stripVTControlCharacters } from "node:util";
import { type Origin, setNote } from "../../core/provenance/link";
import { unwrapShallow } from "../../core/provenance/unwrap";
import { errorsWithHelp } from "../../core/source/problem";
import { abandonable } from "../../core/timeline/awaiting";
import { type DetailOf, errorMessage, op, TimelineEntry } from "../../core/timeline/entry";
import { formatInline } from "../../core/timeline/format";
import { MASK } from "../../core/timeline/passwords";
import { recordText, shorten, TEXT_LIMIT } from "../../core/timeline/payload";
import { within } from "../../core/waiting";
import type { Text } from "../../core/wire";
import { recordArguments } from "./arguments";
import { withNavigationWait } from "./navigation";
import { listNearMisses } from "./near-misses";
import { rememberPicture } from "./pictures";
import { askRecorder } from "./recorder";
import { describeTarget, isPlaywrightObject, rawArgument, type Target, typeOf } from "./target";

export type BrowserEntry = TimelineEntry<DetailOf<"browser">>;

const TYPING = /^(fill|type|pressSequentially|insertText)$/;
const RECORDER_MS = 2000;
const CALL_LOG_LINES = 12;

export function describeCall(target: Target, action: string, args: readonly unknown[]): DetailOf<"browser"> {
  const { session } = target;
  return {
    kind: "browser",
    session: target.tab()?.name ?? session.name,
    action,
    target: describeTarget(target),
    args: recordArguments(args).map((argument) => session.passwords.hide(argument)),
    url: pageUrl(target),
    value: null,
  };
}

export function pageUrl(target: Target): string | null {
  const url = target.tab()?.page.url();
  return url === undefined ? null : shorten(url, 2048);
}

/** Opens the session if need be, and fills in what wasn't known before. */
export async function ready(target: Target, detail?: DetailOf<"browser">): Promise<void> {
  target.session.use();
  if (target.raw()) return;
  await target.session.open();
  if (detail) Object.assign(detail, { session: target.tab()?.name, target: describeTarget(target) });
}

/** A call of one of Playwright's methods. */
export interface PlaywrightCall {
  target: Target;
  action: string;
  args: readonly unknown[];
  start(): Promise<unknown>;
  /** Turns its result into what the test gets. */
  present(value: unknown, origin: Origin): unknown;
}

export function browserOp({ target, action, args, start, present }: PlaywrightCall): Promise<unknown> {
  // Only once text has been typed is it known whether the field was for a password.
  const typed = TYPING.test(action)
    ? args.map(unwrapShallow).findLast((arg) => typeof arg === "string")
    : undefined;
  const hidden = args.map((argument) => (typed && unwrapShallow(argument) === typed ? MASK : argument));
  const detail = describeCall(target, action, hidden);
  const what = `${detail.target ?? "browser"}.${action}`;
  const { changes } = target.session.passwords;
  const work = async (entry: BrowserEntry): Promise<unknown> => {
    try {
      await ready(target, detail);
      const hasOwnLimit =
        action.startsWith("waitFor") || args.some((arg) => Object.hasOwn(Object(arg), "timeout"));
      const isPicture = action === "screenshot" && /^(Page|Locator)$/.test(target.type);
      const started = isPicture ? rememberPicture(target, rawArgument(args[0]) ?? {}, start()) : start();
      const value = await (hasOwnLimit
        ? started
        : unlessBlocked(target, withNavigationWait(target.tab()?.page, started)));
      if (typed && (await wasPlainText(target, typed, changes))) detail.args = recordArguments(args);
      detail.value = recordValue(target, value);
      return present(value, entry);
    } catch (error) {
      const hasWaited = error instanceof Error && error.name === "TimeoutError";
      throw reword(error, target, typed, hasWaited ? await listNearMisses(target) : undefined);
    } finally {
      detail.url = pageUrl(target);
    }
  };
  const running = op(what, detail, work);
  // Racing two waits is common, and the loser changes nothing.
  return action.startsWith("waitFor") ? abandonable(running) : running;
}

/** The recorder reports a password field before it answers. Without an answer the text stays hidden. */
async function wasPlainText(target: Target, text: string, changesBefore: number): Promise<boolean> {
  const { passwords, options } = target.session;
  const tab = target.tab();
  if (options.javaScriptEnabled === false) passwords.add(text);
  const answered = tab && !tab.dialog && (await within(RECORDER_MS, askRecorder(tab.page, "flush")));
  return answered === true && passwords.changes === changesBefore && !passwords.has(text);
}

/** A read that Playwright answers at once, such as `url()`. */
export function recordRead(target: Target, action: string, args: readonly unknown[], value: unknown): Origin {
  setNote(undefined);
  const entry = new TimelineEntry({
    ...describeCall(target, action, args),
    value: recordValue(target, value),
  });
  entry.end();
  return entry;
}

/** Data is JSON, so that the report can point into it. */
export function recordValue(target: Target, value: unknown): Text | null {
  const { passwords } = target.session;
  if (value === undefined) return null;
  if (typeof value === "string") return recordText(passwords.hideInText(value));
  if (ArrayBuffer.isView(value)) return recordText(`(${value.byteLength} bytes)`);
  if (isPlaywrightObject(value)) return recordText(summarize(value));
  try {
    return recordText(
      JSON.stringify(passwords.hide(value), (_, item) => (isPlaywrightObject(item) ? summarize(item) : item)),
    );
  } catch {
    return recordText(formatInline(passwords.hide(value), TEXT_LIMIT));
  }
}

function summarize(object: Record<string, unknown>): string {
  const facts = ["status", "message", "suggestedFilename", "url"].flatMap((name) => {
    const read = object[name];
    return typeof read === "function" ? [read.call(object)] : [];
  });
  return [typeOf(object), ...facts].join(" ");
}

export function defaultTimeout(target: Target): number {
  return target.tab()?.timeout ?? target.session.timeout;
}

/** Calls such as `evaluate` have no time limit, and would wait for ever behind a dialog. */
async function unlessBlocked<T>(target: Target, work: Promise<T>): Promise<T> {
  const startedAt = performance.now();
  const blocked = Promise.withResolvers<never>();
  const timer = setInterval(() => {
    const since = Math.max(startedAt, target.tab()?.dialog?.since ?? Number.POSITIVE_INFINITY);
    const limit = defaultTimeout(target);
    if (limit > 0 && performance.now() - since > limit)
      blocked.reject(new Error(`Timeout ${limit}ms exceeded.`));
  }, 250);
  try {
    return await Promise.race([work, blocked.promise]);
  } finally {
    clearInterval(timer);
  }
}

/** What stands in the way of every call, if anything does. */
export function obstacle(target: Target): string | undefined {
  const tab = target.tab();
  if (tab?.crash) {
    tab.crash.reported = true;
    return tab.crash.what;
  }
  if (!tab?.dialog || tab.page.isClosed() || target.type === "Dialog") return undefined;
  return `${tab.dialog.text} is open, and holds up the page until it is accepted or dismissed`;
}

/** Keeps the error's class, so that a test can still tell a `TimeoutError`. */
export function reword(
  error: unknown,
  target: Target,
  typed: string | undefined,
  nearMisses?: string,
): unknown {
  if (!(error instanceof Error)) return error;
  const [head = "", log] = stripVTControlCharacters(errorMessage(error)).split(/\n+Call log:\n/);
  const reason = head.replace(/^[\w$.]+: (Error: )?/, "").replace(/\n+Browser logs:.*/s, "");
  const steps = callLog(log?.split("\n") ?? []).filter(
    (line) => !typed || !/^\s*- (fill|\w+\.type)\(/.test(line),
  );
  const inTheWay = obstacle(target);
  const [listed, help] = [listMatches(reason), navigationHelp(reason)];
  const hasCrashed = target.tab()?.crash;
  const lines = hasCrashed ? [inTheWay] : [inTheWay, listed ?? reason, ...steps, nearMisses, help];
  if (!hasCrashed && (listed || help)) errorsWithHelp.add(error);
  error.message = target.session.passwords.hideInMarkup(lines.filter(Boolean).join("\n").trimEnd());
  return error;
}

/** Playwright repeats its steps on every try. Each is shown once, and the last ones matter most. */
function callLog(lines: readonly string[]): string[] {
  const steps = lines.map((line) => stripVTControlCharacters(line).replace(/^\s*(- |\d+ × )?/, ""));
  const telling = steps.filter((step) => step !== "" && !/^(waiting \d+ms|retrying \w+ action)/.test(step));
  return [...new Set(telling)].slice(-CALL_LOG_LINES).map((step) => `  - ${shorten(step, 500)}`);
}

/** With its help, if `reason` is that a locator matches several elements. */
export function listMatches(reason: string): string | undefined {
  const [, count, list] = /strict mode violation: .*? resolved to (\d+) elements:(.*)/s.exec(reason) ?? [];
  if (list === undefined) return undefined;
  const help = "help: narrow it with .filter() or a name, or choose one with .first() or .nth()";
  return `the locator matches ${count} elements instead of one:${list.trimEnd()}\n${help}`;
}

function navigationHelp(reason: string): string | undefined {
  const [, code, address = ""] = /^net::(\w+) at (\S+)/.exec(reason) ?? [];
  const url = URL.parse(address);
  if (code === "ERR_CONNECTION_REFUSED" && /^(localhost|127\.0\.0\.1)$/.test(url?.hostname ?? "")) {
    return "help: a service is reached by its key, as in http://app:3000";
  }
  if (code === "ERR_SSL_PROTOCOL_ERROR" && url?.protocol === "http:") {
    return `help: the browser was sent on to HTTPS, so give the service a "tls" hostname and use that`;
  }
  return undefined;
}
