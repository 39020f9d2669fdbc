/**
 * Wraps Playwright's objects, whatever their methods. A call that gives a promise is an op, another
 * of Playwright's objects is wrapped in turn, and data is a wrapped value.
 */

import { inspect } from "node:util";
import type { OpeningBrowser } from "../../api/types/browser";
import { handles, type Origin } from "../../core/provenance/link";
import { SuiteError } from "../../core/source/problem";
import { mustAwait } from "../../core/timeline/awaiting";
import { wrap } from "../../core/wrapping/wrap";
import { prepareArguments } from "./arguments";
import { browserOp, recordRead } from "./op";
import { isRequest, requestOp } from "./request";
import type { Session } from "./session";
import {
  childTarget,
  describeTarget,
  isPlaywrightObject,
  type Raw,
  type Target,
  targets,
  typeOf,
} from "./target";

type Method = (...args: unknown[]) => unknown;

/*
 * Until the page is open there is no object to ask, so these tables say which members are not ops.
 * They serve only a `ctx.browser()` that wasn't awaited.
 */
const PARTS = /^(keyboard|mouse|touchscreen|clock|request|localStorage|sessionStorage)$/;
const BUILDERS: [RegExp, string][] = [
  [/^(locator|getBy\w+|filter|first|last|nth|and|or|describe|visible|within|owner)$/, "Locator"],
  [/^(frameLocator|contentFrame)$/, "FrameLocator"],
  [/^context$/, "BrowserContext"],
  [/^mainFrame$/, "Frame"],
  [/^page$/, "Page"],
];
const SETTERS = /^(on|once|off|(add|remove|prepend)Listener|setDefault\w*Timeout)$/;
const READERS = /^(url|frames?|pages|isClosed|viewportSize|workers|description)$/;

const RESPONSE_READS = /^(status|statusText|ok|url|headers|headersArray|body|text|json)$/;

/** One handle for each of Playwright's objects, so that `popup.opener()` is the page itself. */
const handlesByRaw = new WeakMap<Raw, object>();

/** The session's page. It is also a promise of the open page, so it may be awaited or not. */
export function sessionHandle(session: Session): OpeningBrowser {
  let tab = session.main;
  const target: Target = {
    session,
    type: "Page",
    tab: () => (tab ??= session.main),
    raw: () => target.tab()?.page as Raw | undefined,
  };
  const opened = async (): Promise<unknown> => {
    if (!target.raw()) await asOp(target, "open", [], async () => {});
    return present(target)(target.raw(), null);
  };
  const promised = (key: string | symbol): Method | undefined => {
    if (key !== "then" && key !== "catch" && key !== "finally") return undefined;
    return (...args) => {
      const promise = opened();
      return (promise[key] as Method).apply(promise, args);
    };
  };
  return createHandle(target, promised) as OpeningBrowser;
}

function createHandle(target: Target, extra?: (key: string | symbol) => unknown): object {
  const text = (): string => describeTarget(target) ?? "page";
  const unwrap = (): Raw => {
    const raw = target.raw() ?? refuseEarly("unwrap");
    target.session.isHandedOut = true;
    target.session.use();
    return raw;
  };
  const standIn = {
    [inspect.custom]: text,
    [Symbol.toStringTag]: target.type,
    toString: text,
    toJSON: text,
    unwrap,
  };
  const handle: object = new Proxy(standIn, {
    get: (_, key) =>
      extra?.(key) ?? (key in standIn ? Reflect.get(standIn, key) : member(target, key, handle)),
    has: (_, key) => key in standIn || key in (target.raw() ?? {}),
  });
  targets.set(handle, target);
  handles.set(handle, () => target.raw() && unwrap());
  return handle;
}

/** Turns what Playwright gave into what the test gets. */
function present(parent: Target): (value: unknown, origin: Origin | null) => unknown {
  const handleOf = (value: unknown, request?: Origin | null): unknown => {
    if (!isPlaywrightObject(value)) return value;
    const handle = handlesByRaw.get(value) ?? createHandle({ ...childTarget(parent, value), request });
    handlesByRaw.set(value, handle);
    return handle;
  };
  return (value, origin) => {
    if (isPlaywrightObject(value)) return handleOf(value, typeOf(value) === "APIResponse" ? origin : null);
    return wrap(
      Array.isArray(value) && value.some(isPlaywrightObject) ? value.map((item) => handleOf(item)) : value,
      origin,
    );
  };
}

function member(target: Target, key: string | symbol, handle: object): unknown {
  const raw = target.raw();
  if (typeof key === "symbol") {
    const value = raw?.[key];
    return typeof value === "function" ? value.bind(raw) : undefined;
  }
  if (key === "then" || key === "asymmetricMatch") return undefined;
  if (!raw) return earlyMember(target, key, handle);
  const value = raw[key];
  if (typeof value === "function") return (...args: unknown[]) => call(target, key, args, handle);
  return isPlaywrightObject(value) ? present(target)(value, null) : value;
}

function invoke(target: Target, name: string, args: unknown[]): unknown {
  const raw = target.raw();
  const method = raw?.[name];
  if (typeof method !== "function") throw new TypeError(`a ${target.type} has no method "${name}"`);
  return method.apply(raw, prepareArguments(name, args, target.session.testEnd));
}

function call(target: Target, name: string, args: unknown[], handle: object): unknown {
  target.session.use();
  const result = invoke(target, name, args);
  if (target.request && RESPONSE_READS.test(name)) return readResponse(target.request, name, result);
  if (result instanceof Promise) return asOp(target, name, args, () => result);
  if (name === "setDefaultTimeout") followTimeout(target, Number(args[0]));
  if (result === undefined) return undefined;
  if (result === target.raw()) return handle;
  return present(target)(result, isPlaywrightObject(result) ? null : recordRead(target, name, args, result));
}

function asOp(
  target: Target,
  name: string,
  args: unknown[],
  start: () => Promise<unknown>,
): Promise<unknown> {
  const call = { target, action: name, args, start, present: present(target) };
  return (isRequest(target, name) ? requestOp : browserOp)(call);
}

/** An assertion on any part of a response is shown with its request. */
function readResponse(request: Origin, name: string, result: unknown): unknown {
  if (!(result instanceof Promise)) return wrap(result, request, [name]);
  return mustAwait(
    `${name}()`,
    result.then((body) => wrap(body, request, ["body"])),
  );
}

function refuseEarly(method: string): never {
  throw new SuiteError(
    `${method}() needs the browser, which has not started yet`,
    "write await ctx.browser()",
  );
}

/** The retrying matchers wait as long as actions do. */
function followTimeout(target: Target, milliseconds: number): void {
  const tab = target.tab();
  if (target.type === "Page" && tab) tab.timeout = milliseconds;
  else target.session.timeout = milliseconds;
}

function earlyMember(target: Target, key: string, handle: object): unknown {
  const later = (type: string, resolve: () => unknown): object => {
    let resolved: unknown;
    const raw = (): Raw | undefined => {
      resolved ??= target.raw() && resolve();
      return resolved as Raw | undefined;
    };
    return createHandle({ ...target, type, raw });
  };
  if (PARTS.test(key)) return later(key, () => target.raw()?.[key]);
  return (...args: unknown[]): unknown => {
    if (target.raw()) return call(target, key, args, handle);
    const built = BUILDERS.find(([names]) => names.test(key))?.[1];
    if (built) return later(built, () => invoke(target, key, args));
    if (SETTERS.test(key)) {
      target.session.early.push(() => call(target, key, args, handle));
      return handle;
    }
    if (READERS.test(key)) refuseEarly(key);
    return asOp(target, key, args, async () => invoke(target, key, args));
  };
}
