/** Turns a test's flat exchanges into a tree under each op. */

import type { Exchange } from "../../../sdk/src/core/wire";
import type { Headline } from "../headline";
import { count, oneLine } from "../words";

/** An exchange, with the later ones that differ from it only in values. */
export interface Call {
  all: [Exchange, ...Exchange[]];
  /** What it caused. */
  inner: Call[];
}

/** Those that began before any op had are under 0. A `ctx.fetch` has its own row already. */
export function callsByOp(exchanges: readonly Exchange[]): Map<number, Call[]> {
  const byOp = new Map<number, Call[]>();
  const byId = new Map<number, Call>();
  for (const exchange of exchanges) {
    const top = byOp.get(exchange.op ?? 0) ?? [];
    byOp.set(exchange.op ?? 0, top);
    const first = byId.get(exchange.like ?? 0);
    first?.all.push(exchange);
    if (first) continue;
    const call: Call = { all: [exchange], inner: exchange.isOp ? top : [] };
    byId.set(exchange.id, call);
    if (!exchange.isOp) (byId.get(exchange.parent ?? 0)?.inner ?? top).push(call);
  }
  return byOp;
}

export function flatten(calls: readonly Call[]): Exchange[] {
  return calls.flatMap((call) => [...call.all, ...flatten(call.inner)]);
}

/** As in "1 request · 3 queries". */
export function tally(exchanges: readonly Exchange[]): string {
  const nouns = { http: "request", sql: "query", redis: "command", connect: "connection" };
  const counts = Object.entries(nouns).map(([kind, noun]) =>
    count(exchanges.filter((exchange) => exchange.kind === kind).length, noun),
  );
  const some = counts.filter((words) => !words.startsWith("0 "));
  return some.join(" · ").replace("querys", "queries");
}

export function route({ from, to }: { from: string | null; to: string }): string {
  return oneLine(from === null ? to : `${from} → ${to}`);
}

export function describe(exchange: Exchange): Headline {
  switch (exchange.kind) {
    case "http": {
      const title = oneLine(exchange.url.replace(/^https?:\/\/[^/]*/, ""));
      return { label: oneLine(exchange.method), title, result: exchange.status?.toString() };
    }
    case "sql": {
      const result = exchange.rows === null ? null : count(exchange.rows, "row");
      return { label: "sql", title: oneLine(exchange.query), result };
    }
    case "redis": {
      const result = exchange.rows === null ? null : count(exchange.rows, "item");
      return { label: "redis", title: oneLine(exchange.command.join(" ")), result };
    }
    case "connect":
      return { label: "connect", title: `port ${exchange.port}` };
  }
}
