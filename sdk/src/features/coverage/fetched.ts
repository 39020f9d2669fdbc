/**
 * Counts a script whole if the browser runs it, and its text is also fetched or checked. The service
 * may answer both from one read of the file, so only this side can tell.
 */

import type { Request, Response } from "playwright-core";
import { before } from "../../core/intercept";
import { type LoadedScript, log } from "./log";

/** By their paths alone, since a host has several names and a query may only defeat a cache. */
const fetched = new Set<string>();
const scripts = new Map<string, LoadedScript>();

function pathOf(url: string): string {
  return URL.parse(url, "http://host")?.pathname ?? url;
}

function countWhole({ url, source }: LoadedScript): void {
  void source.then((source) => log({ type: "scripts", scripts: [{ url, source, whole: true }] }));
}

export function noteFetch(url: string): void {
  if (!/^(https?:|\/)/i.test(url)) return;
  fetched.add(pathOf(url));
  const script = scripts.get(pathOf(url));
  if (script) countWhole(script);
}

export function watchFetches(): void {
  before(globalThis, "fetch", ([target]) => noteFetch(String(Object(target).url ?? target)));
}

export function noteScript(script: LoadedScript, response: Response): void {
  before(response, "body", () => countWhole(script));
  for (let request: Request | null = response.request(); request; request = request.redirectedFrom()) {
    scripts.set(pathOf(request.url()), script);
    if (fetched.has(pathOf(request.url()))) countWhole(script);
  }
}
