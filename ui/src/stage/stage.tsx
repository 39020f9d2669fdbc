/** Beside the timeline: what the browser and the terminals showed. */

import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { useLoaded } from "../hooks";
import { Icon, IconButton } from "../icon";
import { type Attachment, type Event, type Run, readBytes, readText, type Test } from "../record";
import { visible } from "../words";
import { opOf, recordingOf } from "./cut";
import { useFullSize } from "./full-size";
import { Player } from "./player";

interface Props {
  run: Run;
  test: Test;
  selected: Event | undefined;
}

const NOUNS: Record<string, string> = { replay: "Browser", cast: "Terminal", screenshot: "Screenshot" };

export function Stage({ run, test, selected }: Props): JSX.Element | null {
  const [picked, setPicked] = useState<{ file: Attachment; at: Event | undefined }>();
  const [isLarge, setLarge] = useState(false);
  const stage = useRef<HTMLElement>(null);
  const [isFull, switchFull] = useFullSize(stage);
  const of = (...kinds: string[]): Attachment[] =>
    test.attachments.filter(({ kind }) => kinds.includes(kind));
  const [recordings, pictures, trees] = [of("replay", "cast"), of("screenshot"), of("accessibility")];
  const files = [...recordings, ...pictures];
  if (files.length + trees.length === 0) return null;

  // A tab that was picked holds until the user goes to an op of another screen.
  const op = opOf(test, selected);
  const own = recordingOf(test, op, recordings);
  const holds =
    picked &&
    (picked.at === selected ||
      (picked.file.kind !== "screenshot" && own === recordingOf(test, opOf(test, picked.at), recordings)));
  const shown = holds ? picked.file : own?.block ? own : (pictures[0] ?? own);
  const label = ({ kind, name }: Attachment): string => {
    const needsName = of(kind).length > 1;
    return visible(needsName ? `${NOUNS[kind]}: ${name}` : (NOUNS[kind] ?? kind));
  };
  return (
    <aside ref={stage} class={`stage ${isLarge ? "large" : ""} ${isFull ? "full" : ""}`} aria-label="Screens">
      <header>
        <div class="tabs">
          {files.map((file) => (
            <button
              key={file.path}
              type="button"
              aria-pressed={file === shown}
              onClick={() => setPicked({ file, at: selected })}
            >
              {label(file)}
            </button>
          ))}
        </div>
        <IconButton
          icon="widen"
          label="Widen"
          title="Widen"
          pressed={isLarge}
          onClick={() => setLarge(!isLarge)}
        />
        <button type="button" aria-pressed={isFull} title="Full size (z)" onClick={switchFull}>
          <Icon name="enlarge" /> Full size
        </button>
      </header>
      {shown?.block && shown.kind === "screenshot" && <Picture key={shown.path} block={shown.block} />}
      {shown?.block && shown.kind !== "screenshot" && (
        <Player key={shown.path} run={run} test={test} file={shown} op={op} />
      )}
      {shown?.note && <p class="notice">{visible(shown.note)}</p>}
      {trees.map((file) => (
        <AccessibilityTree key={file.path} file={file} named={trees.length > 1} />
      ))}
    </aside>
  );
}

function Picture({ block }: { block: string }): JSX.Element {
  const { value: url, error } = useLoaded(block, async () =>
    URL.createObjectURL(new Blob([await readBytes(block)], { type: "image/png" })),
  );
  useEffect(() => () => URL.revokeObjectURL(url ?? ""), [url]);
  if (error) return <p class="notice">The screenshot could not be read: {error}</p>;
  return <div class="window">{url && <img src={url} alt="The page when the test failed" />}</div>;
}

function AccessibilityTree({ file, named }: { file: Attachment; named: boolean }): JSX.Element {
  const { value, error } = useLoaded(file, async () => (file.block ? readText(file.block) : ""));
  return (
    <details class="accessibility" open>
      <summary>Accessibility tree at the failure{named && `: ${visible(file.name)}`}</summary>
      {value && <pre>{visible(value)}</pre>}
      {(file.note ?? error) && <p class="note">{visible(file.note ?? error ?? "")}</p>}
    </details>
  );
}
