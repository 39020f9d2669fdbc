/** `ctx.clock`. The runner moves the fork's clocks, and with them this process's `Date`. */

import { readDuration } from "../../core/clock/duration";
import { whileMoving } from "../../core/clock/moves";
import { LAST_TIME, RANGE, readTime } from "../../core/clock/time";
import { pendingTimers } from "../../core/clock/timers";
import { unwrapDeep } from "../../core/provenance/unwrap";
import { askRunner } from "../../core/runner";
import { callerLocation } from "../../core/source/frames";
import { Input } from "../../core/source/input";
import { type DetailOf, op } from "../../core/timeline/entry";
import type { Clock } from "../types/context";
import { Turns } from "./turns";

const turns = new Turns();

const iso = (time: number): string => new Date(time).toISOString();

function argument(owner: string, given: unknown): Input {
  const location = callerLocation();
  return Input.argument(owner, unwrapDeep(given), () => location);
}

/** `target` gives the time that the move leads to from a given one. */
function move(
  described: Pick<DetailOf<"clock">, "action" | "argument" | "sleptMs">,
  target: (from: number) => number,
  work: () => Promise<void>,
): Promise<void> {
  const times = (from = Date.now()): { from: string; to: string } => ({
    from: iso(from),
    to: iso(target(from)),
  });
  const what = `clock.${described.action}(${described.argument})`;
  return op(what, { kind: "clock", ...described, ...times() }, (entry) =>
    turns.take(entry, async () => {
      Object.assign(entry.detail, times());
      await work();
      await letEventsIn();
    }),
  );
}

/** Timers that fell due fire, and pools see the connections that services have closed as idle. */
async function letEventsIn(): Promise<void> {
  await Bun.sleep(2);
  await new Promise(setImmediate);
}

export const clock: Clock = Object.freeze({
  advance(duration: unknown): Promise<void> {
    const input = argument("the duration of clock.advance", duration);
    const ms = readDuration(input);
    const checkRange = (): void => {
      if (Date.now() + ms > LAST_TIME)
        input.fail(`leads from ${iso(Date.now())} out of the clock's range`, RANGE);
    };
    if (ms > LAST_TIME) checkRange();
    const written = typeof input.value === "string" ? input.value.trim() : `${ms} ms`;
    return move(
      { action: "advance", argument: written, sleptMs: ms },
      (from) => from + ms,
      async () => {
        checkRange();
        // One that is set during the move may be an answer to it, and so has not slept.
        const timers = pendingTimers();
        await whileMoving(askRunner({ type: "advanceClock", ms }));
        timers.advance(ms);
      },
    );
  },

  set(time: unknown): Promise<void> {
    const input = argument("the time of clock.set", time);
    const ms = readTime(input);
    const written = typeof input.value === "string" ? input.value.trim() : iso(ms);
    return move(
      { action: "set", argument: written, sleptMs: 0 },
      () => ms,
      () => whileMoving(askRunner({ type: "setClock", ms })),
    );
  },

  now: () => new Date(),
});
