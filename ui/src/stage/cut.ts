/** Which recording shows an event, and which part of it. */

import type { Attachment, Event, Test } from "../record";

/** In milliseconds since the test began. */
export interface Cut {
  from: number;
  to: number;
}

/** An assertion is shown as the op that it checked. */
export function opOf(test: Test, event: Event | undefined): Event | undefined {
  if (event?.kind !== "assertion") return event;
  return test.events.find(({ seq }) => seq === event.sourceSeq) ?? event;
}

/** That of the op itself, else of the last op on a screen before it ended. */
export function recordingOf(
  test: Test,
  op: Event | undefined,
  recordings: Attachment[],
): Attachment | undefined {
  const own = (event: Event): Attachment | undefined =>
    recordings.find(({ kind, name }) =>
      kind === "replay"
        ? event.kind === "browser" && event.session === name
        : event.kind === "terminal" && event.terminal === name,
    );
  const before = test.events.filter((event) => !op || event.startMs <= endOf(test, op));
  return (op && own(op)) ?? before.map(own).findLast(Boolean) ?? recordings[0];
}

/** A page goes on reacting after a click has returned, so a cut lasts until the next op begins. */
export function cutOf(test: Test, op: Event | undefined): Cut {
  if (!op) return { from: 0, to: Infinity };
  const end = endOf(test, op);
  const next = test.events.find(
    ({ kind, startMs }) => kind !== "assertion" && kind !== "fake" && startMs >= end && startMs > op.startMs,
  );
  return { from: op.startMs, to: next?.startMs ?? Infinity };
}

/** A step or a poll holds many ops, and the page outlines the target of the latest. */
export function lastActionStart(test: Test, file: Attachment, from: number, ms: number): number {
  const latest = test.events.findLast(
    (event) => event.kind === "browser" && event.session === file.name && event.startMs < ms,
  );
  return Math.max(from, latest?.startMs ?? from);
}

function endOf(test: Test, op: Event): number {
  return op.durationMs === null ? test.durationMs : op.startMs + op.durationMs;
}
