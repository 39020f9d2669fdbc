/** `ctx.traffic`. The runner reads the packets. */

import { unwrapDeep } from "../../core/provenance/unwrap";
import { askRunner } from "../../core/runner";
import { Input } from "../../core/source/input";
import { op } from "../../core/timeline/entry";
import { recordText } from "../../core/timeline/payload";
import type { Traffic as WireTraffic } from "../../core/wire";
import { wrap } from "../../core/wrapping/wrap";
import type { Traffic } from "../types/traffic";
import type { Services } from "./services";

export function traffic(services: Services, first?: unknown, second?: unknown): Promise<unknown> {
  const hasBody = typeof first === "function" || first instanceof Promise || second !== undefined;
  if (hasBody) Input.argument("the body of ctx.traffic", first).callback();
  const options = Input.argument("ctx.traffic", unwrapDeep((hasBody ? second : first) ?? {}));
  options.fields(["from", "to", "allowGaps"]);
  const question = {
    from: options.get("from").optional((key) => services.check(key.value)),
    to: options.get("to").optional((key) => services.check(key.value)),
    allowGaps: options.get("allowGaps").flag(),
  };
  return op("traffic", { kind: "traffic", counts: null, summary: null }, async (entry) => {
    const since = hasBody ? (await askRunner({ type: "markTraffic" })).mark : null;
    if (hasBody) await entry.enclose(first as () => unknown);
    const reply = await askRunner({ type: "traffic", since, ...question });
    const found = byKind(reply.traffic);
    Object.assign(entry.detail, { counts: inWords(found.counts), summary: recordText(reply.summary) });
    return wrap(found, entry);
  });
}

function byKind({ exchanges, unread }: WireTraffic): Traffic {
  const found: Omit<Traffic, "counts"> = { requests: [], queries: [], commands: [], unread };
  for (const exchange of exchanges) {
    const { from, to, durationMs, error } = exchange;
    if (exchange.kind === "http") {
      const { method, url, status } = exchange;
      const path = URL.parse(url)?.pathname ?? url;
      found.requests.push({ from, to, method, url, path, status, durationMs, error });
    } else if (exchange.kind === "sql") {
      const { query: sql, params, rows } = exchange;
      found.queries.push({ from, to, sql, params, rows, durationMs, error });
    } else if (exchange.kind === "redis") {
      const [name = "", ...args] = exchange.command;
      found.commands.push({ from, to, name, args, durationMs, error });
    }
  }
  const { requests, queries, commands } = found;
  return {
    ...found,
    counts: { requests: requests.length, queries: queries.length, commands: commands.length },
  };
}

function inWords({ requests, queries, commands }: Traffic["counts"]): string {
  const kinds = [
    [requests, "request", "requests"],
    [queries, "query", "queries"],
    [commands, "command", "commands"],
  ] as const;
  const words = kinds.flatMap(([n, one, many]) => (n === 0 ? [] : `${n} ${n === 1 ? one : many}`));
  return words.join(", ") || "nothing";
}
