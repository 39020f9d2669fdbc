/** Turns a test's flat events and log lines into the rows of its timeline. */

import type { Assertion, Event, LogLine } from "../record";

export interface Row {
  event: Event;
  /** The assertions on this op's result. */
  checks: Assertion[];
  /** What happened in this step, or in this poll's last attempt. */
  inner: Item[];
  parent: Row | null;
}

/** A row, or log lines that came one after another. */
export type Item = Row | LogLine[];

export interface Arrangement {
  items: Item[];
  /** By `seq`. For an assertion with a source, that op's row. */
  rows: Map<number, Row>;
}

export function arrange(events: Event[], lines: LogLine[]): Arrangement {
  const rows = new Map<number, Row>();
  const top: Row[] = [];
  for (const event of events.toSorted((a, b) => a.seq - b.seq)) {
    const source = event.kind === "assertion" ? rows.get(event.sourceSeq ?? 0) : undefined;
    if (source && event.kind === "assertion") {
      source.checks.push(event);
      rows.set(event.seq, source);
      continue;
    }
    const parent = rows.get(event.parentSeq ?? 0) ?? null;
    const row: Row = { event, checks: [], inner: [], parent };
    (parent?.inner ?? top).push(row);
    rows.set(event.seq, row);
  }
  return { items: interleave(top, lines), rows };
}

/** A line follows the last op that had begun. A poll is folded, so its lines stay outside it. */
function interleave(rows: Row[], lines: LogLine[]): Item[] {
  let next = 0;
  const until = (ms: number): LogLine[] => {
    const first = next;
    while ((lines[next]?.atMs ?? Infinity) < ms) next++;
    return lines.slice(first, next);
  };
  const items: Item[] = [];
  for (const row of rows) {
    const { kind, startMs, durationMs } = row.event;
    items.push(until(startMs), row);
    if (kind === "step" || kind === "traffic")
      row.inner = interleave(row.inner as Row[], until(startMs + (durationMs ?? Infinity)));
  }
  items.push(until(Infinity));
  return items.filter((item) => !Array.isArray(item) || item.length > 0);
}
