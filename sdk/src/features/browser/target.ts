/** What a handle stands for: one of Playwright's objects, or the way to one that isn't open yet. */

import { Stream } from "node:stream";
import type { BrowserContext, Page } from "playwright-core";
import { isObjectLiteral, isPlainObject } from "../../core/objects";
import type { Origin } from "../../core/provenance/link";
import { unwrapDeep, unwrapShallow } from "../../core/provenance/unwrap";
import type { Session } from "./session";
import type { Tab } from "./tab";

export type Raw = Record<string | symbol, unknown>;

export interface Target {
  session: Session;
  /** Playwright's class, such as `Page`, `Locator` or `Keyboard`. */
  type: string;
  /** Undefined until the session is open. */
  raw(): Raw | undefined;
  /** The page that it belongs to. */
  tab(): Tab | undefined;
  /** For a response of `page.request`, the op that got it. */
  request?: Origin | null;
}

export const targets = new WeakMap<object, Target>();

export function targetOf(value: unknown): Target | undefined {
  return targets.get(unwrapShallow(value) as object);
}

export const sessionsByContext = new WeakMap<BrowserContext, Session>();

/** As `targetOf`, and also for a page or a locator that is Playwright's own. */
export function subjectTarget(given: unknown): Target | undefined {
  const value = unwrapShallow(given);
  const known = targetOf(value);
  if (known || !isPlaywrightObject(value) || !/^_?(Page|Locator)\d*$/.test(value.constructor?.name))
    return known;
  const page = (typeof value.page === "function" ? value.page() : value) as Partial<Page> | undefined;
  const session = typeof page?.context === "function" ? sessionsByContext.get(page.context()) : undefined;
  return session && childTarget({ session, tab: () => undefined }, value);
}

/** Data comes as plain objects and built-in classes. Any other class is Playwright's. */
export function isPlaywrightObject(value: unknown): value is Raw {
  if (Object.prototype.toString.call(value) !== "[object Object]" || value instanceof Stream) return false;
  return !isPlainObject(value);
}

/** Playwright's bundler renames classes, as in `_Page2`. */
export function typeOf(raw: Raw): string {
  return raw.constructor.name.replace(/^_|\d+$/g, "");
}

/** Older versions of Playwright's `expect` know a page and a locator by the names of their classes. */
export function restoreClassNames(page: Page): void {
  for (const object of [page, page.locator("html")])
    Object.defineProperty(object.constructor, "name", { value: typeOf(object as unknown as Raw) });
}

/** The target of what a call on `parent` gave. */
export function childTarget(parent: Pick<Target, "session" | "tab">, raw: Raw): Target {
  const { session } = parent;
  const type = typeOf(raw);
  const page = type === "Page" ? raw : type === "Locator" ? (raw.page as () => unknown)() : undefined;
  const tab = page ? session.tab(page as Page) : parent.tab();
  return { session, type, raw: () => raw, tab: () => tab };
}

/** An argument as Playwright takes it, without wrappers or handles. */
export function rawArgument(argument: unknown): unknown {
  const convert = (value: unknown, enclosing: readonly unknown[]): unknown => {
    const target = targetOf(value);
    if (target) return target.raw();
    if (enclosing.includes(value) || !(Array.isArray(value) || isObjectLiteral(value))) return value;
    const inner = [...enclosing, value];
    if (Array.isArray(value)) return value.map((item) => convert(item, inner));
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, convert(item, inner)]));
  };
  return convert(unwrapDeep(argument), []);
}

/** A locator as Playwright prints it, or a word such as `keyboard`. Null for a page. */
export function describeTarget(target: Target): string | null {
  if (target.type === "Page") return null;
  const raw = target.raw();
  if (target.type === "Locator" && raw) return String(raw);
  return target.type.replace(/^[A-Z]+?(?=[A-Z]?[a-z])/, (start) => start.toLowerCase());
}
