/** A failure: its message, the difference, the line of the test, and the op behind it. */

import type { JSX } from "preact";
import { diffLines } from "./diff";
import { headline } from "./headline";
import type { Event, Failure, Location } from "./record";
import { linkTo } from "./route";
import { access, output, place, visible } from "./words";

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
  return (
    <div class={`diff ${isShort ? "short" : ""}`}>
      {!isShort && (
        <p class="legend">
          <span class="expected">− expected</span> <span class="actual">+ actual</span>
        </p>
      )}
      {diffLines(visible(expected), visible(actual)).map(({ side, text, changed }, index) => (
        <div key={index} class={side}>
          <span>{(side === "expected" || side === "actual") && signs[side]}</span>
          <code>
            {text.slice(0, changed?.[0])}
            {changed && <em>{text.slice(...changed)}</em>}
            {changed && text.slice(changed[1])}
          </code>
        </div>
      ))}
    </div>
  );
}
