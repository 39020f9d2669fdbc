/** The moment that a player shows, in milliseconds since the test began. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Event } from "../record";

interface Playhead {
  ms: number;
  isPlaying: boolean;
  /** Stops there. */
  seek(ms: number): void;
  run(from: number, until: number): void;
}

/** Most ops are over too soon to be seen, so a part is slowed down to last this long. */
const SHORTEST_PLAY_MS = 900;

/** It is at `restMs` until it is moved, and again when another op is chosen. */
export function usePlayhead(op: Event | undefined, restMs: number): Playhead {
  const [moved, setMoved] = useState<{ op: Event | undefined; ms: number; isPlaying: boolean }>();
  const frame = useRef(0);
  // A frame that is still due would undo the move, so it is cancelled at once and not by an effect.
  const stop = (): void => cancelAnimationFrame(frame.current);
  useLayoutEffect(() => {
    setMoved(undefined);
    return stop;
  }, [op]);

  const seek = (ms: number): void => {
    stop();
    setMoved({ op, ms, isPlaying: false });
  };
  const run = (from: number, until: number): void => {
    const [start, speed] = [performance.now(), Math.min(1, (until - from) / SHORTEST_PLAY_MS)];
    const tick = (): void => {
      const ms = from + (performance.now() - start) * speed;
      if (ms < until) {
        setMoved({ op, ms, isPlaying: true });
        frame.current = requestAnimationFrame(tick);
      } else seek(until);
    };
    stop();
    tick();
  };
  const { ms, isPlaying } = moved && moved.op === op ? moved : { ms: restMs, isPlaying: false };
  return { ms, isPlaying, seek, run };
}
