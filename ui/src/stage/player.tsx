/** Plays a page or a terminal, cut to the chosen op. */

import type { JSX, RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { headline } from "../headline";
import { useKeys, useLoaded } from "../hooks";
import { IconButton } from "../icon";
import { type Attachment, type Event, type Run, readText, type Test } from "../record";
import type { OpenScreen, Screen } from "../screens/screen";
import { moment, visible } from "../words";
import { cutOf } from "./cut";

interface Props {
  run: Run;
  test: Test;
  file: Attachment;
  op: Event | undefined;
}

/** Most ops are over too soon to be seen, so a cut is slowed down to last this long. */
const SHORTEST_PLAY_MS = 900;

export function Player({ run, test, file, op }: Props): JSX.Element {
  const root = useRef<HTMLDivElement>(null);
  const { value: screen, error } = useLoaded(file, async (): Promise<Screen | undefined> => {
    const [open, recording] = await Promise.all([load(run, file.kind), readText(file.block ?? "")]);
    return root.current ? open(root.current, recording, test.startedAt ?? null) : undefined;
  });
  useLayoutEffect(() => () => screen?.close(), [screen]);
  useFit(root);

  const total = Math.max(test.durationMs, screen?.span[1] ?? 0, 1);
  const cut = cutOf(test, op);
  const [from, to] = [Math.min(cut.from, total), Math.min(cut.to, total)];
  /** Where the user has moved to. Choosing another op leaves it behind. */
  const [moved, setMoved] = useState<{ op: Event | undefined; ms: number; until?: number }>();
  const { ms, until } = moved && moved.op === op ? moved : { ms: to, until: undefined };
  const seek = (target: number): void => setMoved({ op, ms: target });
  useLayoutEffect(() => screen?.show(ms, op ? from : Infinity), [screen, ms, from, op]);
  useEffect(() => {
    if (until === undefined) return;
    const [start, speed] = [performance.now(), Math.min(1, (until - ms) / SHORTEST_PLAY_MS)];
    let frame = requestAnimationFrame(function tick() {
      const now = ms + (performance.now() - start) * speed;
      setMoved(now < until ? { op, ms: now, until } : { op, ms: until });
      if (now < until) frame = requestAnimationFrame(tick);
    });
    return () => cancelAnimationFrame(frame);
  }, [until, op]);

  const play = (): void => {
    if (until !== undefined) seek(ms);
    else if (ms === to || ms >= total) setMoved({ op, ms: from, until: to });
    else setMoved({ op, ms, until: ms >= from && ms < to ? to : total });
  };
  useKeys({ " ": play, b: () => seek(ms === from ? to : from) });

  if (error) return <p class="notice">{`${visible(file.path)} can't be played: ${error}`}</p>;
  const address = screen?.address(ms);
  // An inherited page was there before its recording began. One that this test opened was not.
  const isOwn = test.events.some(
    (event) => event.kind === "browser" && event.action === "open" && event.session === file.name,
  );
  const isEarly = isOwn && screen && ms < screen.span[0];
  const share = (value: number): string => `${(100 * value) / total}%`;
  return (
    <div class={`player ${file.kind}`}>
      <div class="window">
        {address && <p class="address one-line">{isEarly ? "No page yet" : visible(address)}</p>}
        <div class={`viewport ${isEarly ? "early" : ""}`}>
          <div ref={root} />
        </div>
      </div>
      <div class="controls">
        <IconButton
          icon={until === undefined ? "play" : "pause"}
          label={until === undefined ? "Play" : "Pause"}
          title="Play (Space)"
          onClick={play}
        />
        <div class="scrubber">
          <i style={{ left: share(from), width: share(to - from) }} />
          <input
            type="range"
            aria-label="Time"
            min={0}
            max={total}
            step="any"
            value={ms}
            onInput={(event) => seek(event.currentTarget.valueAsNumber)}
          />
        </div>
        <time>{moment(ms)} s</time>
      </div>
      <div class="caption">
        <div class="tabs">
          <button type="button" aria-pressed={ms === from} onClick={() => seek(from)}>
            Before
          </button>
          <button type="button" aria-pressed={ms === to && to !== from} onClick={() => seek(to)}>
            After
          </button>
        </div>
        <code class="one-line">{op ? headline(op).title : "the whole test"}</code>
      </div>
      {screen?.note && <p class="notice">{visible(screen.note)}</p>}
    </div>
  );
}

/** Scales a screen down to the room that it has. */
function useFit(root: RefObject<HTMLDivElement | null>): void {
  useLayoutEffect(() => {
    const screen = root.current;
    const viewport = screen?.parentElement;
    if (!screen || !viewport) return;
    const observer = new ResizeObserver(() =>
      requestAnimationFrame(() => {
        if (screen.offsetWidth === 0) return;
        const scale = Math.min(
          1,
          viewport.clientWidth / screen.offsetWidth,
          (0.7 * innerHeight) / screen.offsetHeight,
        );
        screen.style.scale = String(scale);
        viewport.style.height = `${screen.offsetHeight * scale}px`;
      }),
    );
    observer.observe(screen);
    observer.observe(viewport);
    return () => observer.disconnect();
  }, []);
}

/** The page's policy names this script by its hash, so no other could run this way. */
async function load(run: Run, kind: Attachment["kind"]): Promise<OpenScreen> {
  if (!globalThis.forkspecScreens?.[kind]) {
    const script = document.createElement("script");
    script.textContent = await readText(run.players[kind] ?? "");
    document.head.append(script);
  }
  const open = globalThis.forkspecScreens?.[kind];
  if (!open) throw new Error("the browser refused its player");
  return open;
}
