/**
 * Counts a script whole if it is both run by the browser and fetched as text. The service may
 * answer both from one read of the file, so only this side can tell.
 */

import { type Load, log } from "./log";

/** By their paths alone, since a host has several names and a query may only defeat a cache. */
const fetched = new Set<string>();
const scripts = new Map<string, Load>();

function pathOf(url: string): string {
  return URL.parse(url, "http://host")?.pathname ?? url;
}

function countWhole({ url, source }: Load): void {
  void source.then((source) => log({ type: "scripts", scripts: [{ url, source, whole: true }] }));
}

export function noteFetch(url: string): void {
  if (!/^(https?:|\/)/i.test(url)) return;
  fetched.add(pathOf(url));
  const script = scripts.get(pathOf(url));
  if (script) countWhole(script);
}

export function noteScript(script: Load): void {
  scripts.set(pathOf(script.url), script);
  if (fetched.has(pathOf(script.url))) countWhole(script);
}
