/** A failure: its message, the difference, the line of the test, and the op behind it. */

import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { diffLines } from "./diff";
import { headline } from "./headline";
import type { Event, Failure, Location } from "./record";
import { linkTo } from "./route";
import { access, output, place, visible } from "./words";

/** Characters that are shown on each side of a change in a long line. */
const AROUND_CHANGE = 16;
const LONG_LINE = 100;

interface Props {
  failure: Failure;
  testId: string;
  events: Event[];
}

export function FailureCard({ failure, testId, events }: Props): JSX.Element {
  const [first, ...rest] = output(failure.message).trimEnd().split("\n");
  const { expected, actual, stack } = failure;
  return (
    <section class="failure" aria-label="Failure">
      <p class="message">{first}</p>
      {rest.length > 0 && <pre class="more">{rest.join("\n").replace(/^\n+/, "")}</pre>}
      {expected != null && actual != null && expected !== actual && (
        <Difference expected={expected} actual={actual} />
      )}
      <Origin failure={failure} testId={testId} events={events} />
      <SourceLine location={failure.location} />
      {stack?.trim().includes("\n") && (
        <details>
          <summary>Stack</summary>
          <pre>{visible(stack)}</pre>
        </details>
      )}
    </section>
  );
}

export function SourceLine({ location }: { location: Location | null | undefined }): JSX.Element | null {
  if (!location) return null;
  return (
    <p class="source">
      {location.text && <code>{visible(location.text.trim())}</code>}
      <span>{place(location)}</span>
    </p>
  );
}

function Origin({ failure, testId, events }: Props): JSX.Element | null {
  const event = events.find(({ seq }) => seq === failure.seq);
  const op = event?.kind === "assertion" ? events.find(({ seq }) => seq === event.sourceSeq) : event;
  if (!event || !op) return null;
  // The message of a browser's failure names its locator already.
  if (
    op.kind === "browser" &&
    event.kind === "assertion" &&
    event.matcher.endsWith(op.action.replace("not.", ""))
  )
    return null;
  const { label, title, result } = headline(op);
  const path = event.kind === "assertion" ? access(event.path) : "";
  const threw = op.durationMs === null ? "Never ended:" : "Thrown by";
  return (
    <p class="origin one-line">
      {path && <code>{path}</code>} {event !== op ? (path ? "of" : "From") : threw}{" "}
      <a href={linkTo(testId, event.seq)}>
        {label} {title}
      </a>
      {result && ` → ${result}`}
    </p>
  );
}

function Difference({ expected, actual }: { expected: string; actual: string }): JSX.Element {
  const isShort = !expected.includes("\n") && !actual.includes("\n");
  const signs = isShort ? { expected: "expected", actual: "actual" } : { expected: "−", actual: "+" };
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => (box.current ? showFirstChange(box.current) : undefined), []);
  return (
    <div ref={box} class={`diff ${isShort ? "short" : ""}`}>
      {!isShort && (
        <p class="legend">
          <span class="expected">− expected</span> <span class="actual">+ actual</span>
        </p>
      )}
      {diffLines(visible(expected), visible(actual)).map(({ side, text, changed }, index) => (
        <div key={index} class={side}>
          <span>{(side === "expected" || side === "actual") && signs[side]}</span>
          <code>{changed ? <ChangedLine text={text} changed={changed} /> : text}</code>
        </div>
      ))}
    </div>
  );
}

/** A long line would wrap, and push its counterpart out of view. */
function ChangedLine({ text, changed }: { text: string; changed: [number, number] }): JSX.Element {
  const [isWhole, setWhole] = useState(text.length <= LONG_LINE);
  const [head, tail] = [[...text.slice(0, changed[0])], [...text.slice(changed[1])]];
  const kept = isWhole ? Infinity : AROUND_CHANGE;
  const more = (
    <button type="button" class="link" title="Show the whole line" onClick={() => setWhole(true)}>
      …
    </button>
  );
  return (
    <>
      {head.length > kept && more}
      {head.slice(-kept).join("")}
      <em>{text.slice(...changed)}</em>
      {tail.slice(0, kept).join("")}
      {tail.length > kept && more}
    </>
  );
}

/** Scrolls a diff past its context. It may be folded away at first, so this waits for its size. */
function showFirstChange(box: HTMLElement): () => void {
  const observer = new ResizeObserver(() => {
    const first = box.querySelector(":scope > .expected, :scope > .actual");
    if (!first || box.clientHeight === 0) return;
    observer.disconnect();
    const last = first.nextElementSibling?.matches(".actual") ? first.nextElementSibling : first;
    const { top, bottom } = box.getBoundingClientRect();
    const below = last.getBoundingClientRect().bottom - bottom;
    const room = first.getBoundingClientRect().top - top - (box.querySelector(".legend")?.clientHeight ?? 0);
    if (below > 0) box.scrollTop += Math.min(below + box.clientHeight / 4, room);
    // A long message may have pushed the diff itself out of view.
    (below > room ? first : last).scrollIntoView({ block: "nearest" });
  });
  observer.observe(box);
  return () => observer.disconnect();
}
