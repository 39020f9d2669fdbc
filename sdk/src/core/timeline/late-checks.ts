/** Finds the assertions that a job has left for later: in a timer, or after a wait that nobody awaits. */

import type { AnyFunction } from "../objects";
import { compiledText, originalOf } from "../provenance/functions";
import { siteIn } from "../rewrite/helpers";
import { functionsByName, type LoadedSite, loadedSites } from "../rewrite/loaded";
import type { Check } from "../rewrite/types";
import { currentScope, type Job, type Obligation } from "./job";

interface Later {
  code: LoadedSite;
  until: Promise<unknown> | NodeJS.Timeout;
  /** It began just before a `Promise.race`, so a `throw` in it is most likely that race's time limit. */
  raced: boolean;
}

const pending = new WeakMap<Job, { all: Later[]; tidyAt: number }>();
/** Those that began since the last microtask. */
let justBegun: Later[] = [];

export function noteWait<T>(site: string, awaited: T): T {
  if (awaited instanceof Promise) note(site, awaited);
  return awaited;
}

const sample = setTimeout(() => {});
clearTimeout(sample);
const TIMER = Object.getPrototypeOf(sample);

/** `result` is what a call with `args` gave, which may be a timer. */
export function noteTimer(result: unknown, args: readonly unknown[]): void {
  if (typeof result !== "object" || result === null || Object.getPrototypeOf(result) !== TIMER) return;
  for (const argument of args) {
    if (typeof argument !== "function") continue;
    const site = siteIn(compiledText(originalOf(argument as AnyFunction)));
    if (site !== undefined) note(site, result as NodeJS.Timeout);
  }
}

export function noteRace(): void {
  for (const later of justBegun) later.raced = true;
}

function note(site: string, until: Later["until"]): void {
  const [scope, code] = [currentScope(), loadedSites.get(site)];
  // A poll drops the attempt that its deadline cuts short.
  if (!scope || !code || scope.detached || (scope.attempt && until instanceof Promise)) return;
  const list = pending.get(scope.job) ?? { all: [], tidyAt: 0 };
  pending.set(scope.job, list);
  if (list.all.length >= list.tidyAt) {
    list.all = list.all.filter(isPending);
    list.tidyAt = 2 * list.all.length + 64;
  }
  const later = { code, until, raced: false };
  list.all.push(later);
  if (justBegun.push(later) > 1) return;
  queueMicrotask(() => {
    justBegun = [];
  });
}

function isPending({ until }: Later): boolean {
  return until instanceof Promise ? Bun.peek.status(until) === "pending" : !Reflect.get(until, "_destroyed");
}

/** `map.get(key)` says nothing about a function of the project that is called `get`. */
const BUILT_IN = [Array, Map, Set, Promise, String, Date, WebSocket, AbortController, EventTarget];

/** Whether the code, or a function of the project that it calls by name, has one of `kinds`. */
function reaches(code: LoadedSite, kinds: readonly Check["kind"][], seen = new Set<LoadedSite>()): boolean {
  if (seen.has(code)) return false;
  seen.add(code);
  return code.checks.some(({ at, kind, name = "" }) => {
    if (at <= code.from || at > code.to) return false;
    if (kinds.includes(kind)) return true;
    if (kind === "methodCall" && BUILT_IN.some(({ prototype }) => name in prototype)) return false;
    // Many functions throw at bad input, and the name of a method may be another's by chance.
    const telling = kinds.filter((each) => each === "assertion" || (each === "guard" && kind === "call"));
    return functionsByName.get(name)?.some((called) => reaches(called, telling, seen)) ?? false;
  });
}

/** A loop that reads a stream has checked all that came. An event that lost a race need never come. */
function holdsCheck({ code, raced }: Later): boolean {
  if (code.waitsFor === undefined) return reaches(code, ["assertion", "guard", "throw"]);
  if (code.waitsFor === "events" || (code.waitsFor === "event" && raced)) return false;
  return reaches(code, code.waitsFor === "time" && !raced ? ["assertion", "guard"] : ["assertion"]);
}

export function lateCheck(job: Job): Obligation | undefined {
  const code = pending.get(job)?.all.find((later) => isPending(later) && holdsCheck(later))?.code;
  if (!code) return undefined;
  const { path, line, column, waitsFor } = code;
  const frames = path === null ? [] : [{ name: undefined, path, line, column }];
  if (waitsFor === undefined) {
    const help = "await a promise that the timer resolves, or clear the timer before the test ends";
    return { complaint: "a timer that holds an assertion is still set", help, frames };
  }
  const help = "await the function or the promise that this is part of";
  return { complaint: "an assertion after this wait has not run", help, frames };
}
