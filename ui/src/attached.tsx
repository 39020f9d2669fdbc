/** The files of `ctx.attach`. Their bytes decide how they are shown, and none is shown as markup. */

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { useFileUrl } from "./file-url";
import { useLoaded } from "./hooks";
import { type Attachment, readBytes, type Test } from "./record";
import { visible } from "./words";
import "./styles/files.css";

const SHOWN_CHARACTERS = 100_000;
const PICTURES = {
  "image/png": /^.PNG\r\n/s,
  "image/jpeg": /^ÿØÿ/,
  "image/gif": /^GIF8[79]a/,
  "image/webp": /^RIFF.{4}WEBP/s,
};

export function AttachedFiles({ test }: { test: Test }): JSX.Element | null {
  const files = test.attachments.filter(({ kind }) => kind === "attached");
  if (files.length === 0) return null;
  return (
    <section class="attached" aria-label="Attachments">
      {files.map((file) => (
        <AttachedFile key={file.path} file={file} />
      ))}
    </section>
  );
}

function AttachedFile({ file }: { file: Attachment }): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        Attached <code>{visible(file.name)}</code>
      </summary>
      {isOpen && <Content file={file} />}
    </details>
  );
}

function Content({ file }: { file: Attachment }): JSX.Element | null {
  const { value: bytes, error } = useLoaded(file, async () =>
    file.block ? readBytes(file.block) : undefined,
  );
  const start = String.fromCharCode(...new Uint8Array(bytes?.slice(0, 12) ?? new ArrayBuffer(0)));
  const pictureType = Object.entries(PICTURES).find(([, mark]) => mark.test(start))?.[0];
  const url = useFileUrl(bytes, pictureType ?? "application/octet-stream");
  const note = file.note ?? error;
  if (note) return <p class="note">{visible(note)}</p>;
  if (!bytes) return null;
  const text = pictureType ? undefined : asText(bytes);
  return (
    <>
      <p>
        <a href={url} download={file.name}>
          Download
        </a>{" "}
        <span class="note">
          {bytes.byteLength.toLocaleString("en")} bytes
          {text && text.length > SHOWN_CHARACTERS && ", of which this is the beginning"}
        </span>
      </p>
      {pictureType && <img src={url} alt={file.name} />}
      {text && <pre>{visible(text.slice(0, SHOWN_CHARACTERS))}</pre>}
    </>
  );
}

function asText(bytes: ArrayBuffer): string | undefined {
  const text = new TextDecoder().decode(bytes);
  return text.includes("\0") || text.includes("\ufffd") ? undefined : text.replaceAll("\r\n", "\n");
}
