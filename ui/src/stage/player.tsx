/** Plays a page or a terminal, cut to the chosen op. */

import type { JSX, RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { headline } from "../headline";
import { useKeys, useLoaded } from "../hooks";
import { IconButton } from "../icon";
import { type Attachment, type Event, type Run, readText, type Test } from "../record";
import type { OpenScreen, Screen } from "../screens/screen";
import { moment, visible } from "../words";
import { cutOf, lastActionStart } from "./cut";
import { usePlayhead } from "./playhead";

interface Props {
  run: Run;
  test: Test;
  file: Attachment;
  op: Event | undefined;
}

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
  const { ms, isPlaying, seek, run: playPart } = usePlayhead(op, to);
  const since = op ? lastActionStart(test, file, from, ms) : Infinity;
  useLayoutEffect(() => screen?.show(ms, since), [screen, ms, since]);

  const play = (): void => {
    if (isPlaying) seek(ms);
    else if (ms === to || ms >= total) playPart(from, to);
    else playPart(ms, ms >= from && ms < to ? to : total);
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
          <div ref={root} class="screen" />
        </div>
      </div>
      <div class="controls">
        <IconButton
          icon={isPlaying ? "pause" : "play"}
          label={isPlaying ? "Pause" : "Play"}
          title="Play or pause (Space)"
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
            onPointerDown={() => seek(ms)}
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

/** Scales a screen down to the room that it has. At full size, the styles overrule this. */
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
