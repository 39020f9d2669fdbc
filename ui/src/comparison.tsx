/** The pictures of `toHaveScreenshot`: expected, actual, and their difference. */

import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { useFileUrl } from "./file-url";
import { useLoaded } from "./hooks";
import { type Attachment, readBytes, type Test } from "./record";
import { visible } from "./words";
import "./styles/files.css";

const SIDES = { expected: "Expected", previous: "A moment before", actual: "Actual", diff: "Difference" };
const ENDING = /-(expected|previous|actual|diff)\.png$/;

interface Side {
  label: string;
  file: Attachment;
}

export function Comparisons({ test }: { test: Test }): JSX.Element {
  const pictures = test.attachments.filter(({ kind }) => kind === "comparison");
  const groups = [...Map.groupBy(pictures, ({ name }) => name.replace(ENDING, ""))];
  return (
    <>
      {groups.map(([name, files]) => {
        const sides = Object.entries(SIDES).flatMap(([side, label]) =>
          files.filter((file) => file.name.endsWith(`-${side}.png`)).map((file) => ({ label, file })),
        );
        return <Comparison key={files[0]?.path} name={visible(name)} sides={sides} />;
      })}
    </>
  );
}

/** Side by side. Enlarged, they take turns in one place, where a change is easy to see. */
function Comparison({ name, sides }: { name: string; sides: Side[] }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const [enlarged, setEnlarged] = useState<string>();
  const enlarge = (label: string): void => {
    setEnlarged(label);
    dialog.current?.showModal();
  };
  return (
    <section class="comparison" aria-label={`Screenshot ${name}`}>
      <h2>{name}</h2>
      <div class="sides">
        {sides.map((side) => (
          <button key={side.label} type="button" title="Enlarge" onClick={() => enlarge(side.label)}>
            <span>{side.label}</span>
            <Picture {...side} />
          </button>
        ))}
      </div>
      <dialog ref={dialog} aria-label={name} onClose={() => setEnlarged(undefined)}>
        <header class="tabs">
          {sides.map(({ label }) => (
            <button
              key={label}
              type="button"
              aria-pressed={label === enlarged}
              onClick={() => setEnlarged(label)}
            >
              {label}
            </button>
          ))}
          <button type="button" class="close" onClick={() => dialog.current?.close()}>
            Close
          </button>
        </header>
        <div class="whole">
          {enlarged &&
            sides.map((side) => (
              <div key={side.label} style={{ visibility: side.label === enlarged ? "visible" : "hidden" }}>
                <Picture {...side} />
              </div>
            ))}
        </div>
      </dialog>
    </section>
  );
}

function Picture({ label, file }: Side): JSX.Element | null {
  const { value, error } = useLoaded(file, async () => (file.block ? readBytes(file.block) : undefined));
  const url = useFileUrl(value, "image/png");
  const note = file.note ?? error;
  if (note) return <span class="note">{visible(note)}</span>;
  return url ? <img src={url} alt={label} /> : null;
}
