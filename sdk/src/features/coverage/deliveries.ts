/**
 * How each script reached a browser context. A service opens a file to send it, and that is no use of
 * its text. But a script that came from the browser's cache explains no open.
 */

import { existsSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { Response } from "playwright-core";
import { within } from "../../core/waiting";
import { COVERAGE_LOG, type CoverageRecord, type ScriptRun } from "../../core/wire";
import { ANSWER_MS, type LoadedScript } from "./log";

const NOT_MODIFIED = 304;

export class Deliveries {
  /** The text that all answers for a URL have had, which is then the one in the cache. */
  readonly #cached = new Map<string, LoadedScript["source"]>();
  readonly #served: Promise<ScriptRun[]>[] = [];
  readonly #confirmed: Promise<ScriptRun[]>[] = [];

  /** Undefined if the response has no text, as a redirect hasn't. */
  note(response: Response): LoadedScript | undefined {
    const url = response.url();
    const earlier = this.#cached.get(url);
    if (response.status() === NOT_MODIFIED) {
      const source = earlier ?? Promise.resolve(undefined);
      this.#confirmed.push(source.then((source) => [{ url, source }]));
      return { url, source };
    }
    if (response.status() >= 300 || response.headers()["content-length"] === "0") return undefined;
    const source = keep(response);
    const both = Promise.all([source, earlier ?? source]);
    this.#cached.set(
      url,
      both.then(([now, before]) => (now === before ? now : undefined)),
    );
    this.#served.push(wasSent(response).then(async (sent) => (sent ? [{ url, source: await source }] : [])));
    return { url, source };
  }

  /** Those since the last call. */
  async take(): Promise<Pick<CoverageRecord, "served" | "confirmed">> {
    const [served, confirmed] = [this.#served.splice(0), this.#confirmed.splice(0)];
    return { served: (await Promise.all(served)).flat(), confirmed: (await Promise.all(confirmed)).flat() };
  }
}

/** This size is of what crossed the network. What a test's `route` answers has no address. */
async function wasSent(response: Response): Promise<boolean> {
  const asked = Promise.all([response.request().sizes(), response.serverAddr()]);
  const [sizes, address] = (await within(ANSWER_MS, asked).catch(() => undefined)) ?? [];
  return Boolean(address && sizes && sizes.responseBodySize > 0);
}

async function keep(response: Response): Promise<string | undefined> {
  try {
    const body = await within(ANSWER_MS, response.body());
    if (!body?.length) return undefined;
    const path = `${dirname(COVERAGE_LOG)}/${Bun.SHA256.hash(body, "hex")}`;
    if (!existsSync(path)) writeFileSync(path, body);
    return path;
  } catch {
    return undefined;
  }
}
