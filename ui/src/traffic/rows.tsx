/** What an op caused inside the stack: requests, and under each its queries and calls. */

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Exchange, Traffic, WhyUnread } from "../../../sdk/src/core/wire";
import { Icon } from "../icon";
import { body, plain } from "../payload/fields";
import { count, dedent, duration, oneLine, visible } from "../words";
import { type Call, describe, flatten, route, tally } from "./calls";

/** Of a loop's queries, so many are listed. */
const REPEATS = 20;
const UNREAD: Record<WhyUnread, string> = {
  encrypted: "encrypted",
  encryptedSql: "encrypted SQL",
  compressedSql: "compressed SQL",
  http2: "HTTP/2",
  garbled: "malformed or cut short",
  webSocket: "WebSocket",
  udp: "UDP",
  unknown: "an unknown protocol",
};

/** It is one line until its op is unfolded, or something in it has failed. */
export function OpTraffic({ calls, isOpOpen }: { calls: Call[]; isOpOpen: boolean }): JSX.Element {
  const all = flatten(calls);
  const faults = all.filter((exchange) => exchange.isFault).length;
  const [chosen, setChosen] = useState<boolean>();
  const open = chosen ?? (isOpOpen || faults > 0);
  return (
    <div class="op-traffic">
      <button type="button" class="call tally" aria-expanded={open} onClick={() => setChosen(!open)}>
        <Icon name="chevron" />
        {tally(all)}
        {faults > 0 && <span class="result tone-failed">{faults} failed</span>}
      </button>
      {open && <Calls calls={calls} isTop={true} />}
    </div>
  );
}

function Calls({ calls, isTop = false }: { calls: Call[]; isTop?: boolean }): JSX.Element {
  return (
    <div class="calls">
      {calls.map((call) => (
        <CallRow key={call.all[0].id} call={call} isFirst={isTop && call === calls[0]} />
      ))}
    </div>
  );
}

function CallRow({ call, isFirst }: { call: Call; isFirst: boolean }): JSX.Element {
  const { all, inner } = call;
  const [exchange] = all;
  const caused = flatten(inner);
  const hasFaults = caused.some((other) => other.isFault);
  const [chosen, setChosen] = useState<boolean>();
  const showsInner = inner.length > 0 && (chosen ?? (hasFaults || isFirst));
  const showsDetails = chosen ?? (exchange.isFault && !hasFaults);
  const { label, title, result } = describe(exchange);
  const isLoose = exchange.from !== null && exchange.parent === null;
  const ms = all.reduce((sum, { durationMs }) => sum + (durationMs ?? Number.NaN), 0);
  return (
    <div>
      <button
        type="button"
        class={`call ${exchange.kind} ${exchange.isFault ? "fault" : ""}`}
        aria-expanded={showsInner || showsDetails}
        onClick={() => setChosen(!showsDetails)}
      >
        <span class="label">{label}</span>
        {all.length > 1 && <b class="repeats">{all.length} ×</b>}
        <span class="title one-line" title={title}>
          {title}
        </span>
        <span class="context" title={isLoose ? "No one request is known to have caused it" : undefined}>
          {route(exchange)}
          {isLoose && " · by time"}
          {!showsInner && caused.length > 0 && ` · ${tally(caused)}`}
        </span>
        <span class={`result ${exchange.isFault ? "tone-failed" : ""}`}>
          {exchange.error === null ? all.length === 1 && result : "failed"}
        </span>
        <time>{Number.isNaN(ms) ? "open" : duration(ms)}</time>
      </button>
      {showsDetails && <dl class="details">{details(all)}</dl>}
      {showsInner && <Calls calls={inner} />}
    </div>
  );
}

function details([first, ...others]: Call["all"]): (JSX.Element | null)[] {
  const line = (exchange: Exchange): string => {
    const { title, result } = describe(exchange);
    const own = exchange.kind === "sql" && exchange.params.length > 0 ? params(exchange.params) : title;
    return [own, result, duration(exchange.durationMs ?? 0)].filter(Boolean).join(" · ");
  };
  const more = others.length > REPEATS ? [`… ${count(others.length - REPEATS, "more time")}`] : [];
  return [
    plain("error", first.error),
    ...fields(first),
    plain("again", [...others.slice(0, REPEATS).map(line), ...more].join("\n")),
  ];
}

function fields(exchange: Exchange): (JSX.Element | null)[] {
  switch (exchange.kind) {
    case "http":
      return [
        plain("url", exchange.url),
        body("request", exchange.requestBody, []),
        body("reply", exchange.responseBody, []),
      ];
    case "sql":
      return [plain("query", dedent(exchange.query)), plain("params", params(exchange.params))];
    case "redis":
      return [plain("command", exchange.command.join(" ")), plain("reply", exchange.reply)];
    case "connect":
      return [];
  }
}

function params(values: (string | null)[]): string {
  return values.map((value, index) => `$${index + 1} = ${JSON.stringify(value)}`).join(", ");
}

/** What is missing from a test's traffic. */
export function TrafficNotes({ traffic }: { traffic: Traffic }): JSX.Element {
  return (
    <>
      {traffic.gaps.map((gap) => (
        <p key={gap} class="notice">
          The traffic is not whole: {visible(gap)}.
        </p>
      ))}
      {traffic.unread.map((unread, index) => (
        <p key={index} class="note">
          Not read: {route(unread)}:{unread.port}, {count(unread.bytes, "byte")}, {UNREAD[unread.why]}.
        </p>
      ))}
    </>
  );
}

/** A line for each call that failed, and that no call under it explains. The latest comes first. */
export function faultLines({ exchanges }: Traffic): string[] {
  const faults = exchanges.filter((exchange) => exchange.isFault);
  const explained = new Set(faults.map((exchange) => exchange.parent));
  const lines = faults.toReversed().flatMap((exchange) => {
    const { label, title, result } = describe(exchange);
    const what = exchange.error === null ? `${label} ${title} → ${result}` : oneLine(exchange.error);
    return explained.has(exchange.id) ? [] : `${route(exchange)}: ${what}`;
  });
  return [...new Set(lines)];
}
