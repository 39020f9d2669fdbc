/** What else went wrong during a test. The cause of a failure is often here, so the deepest comes first. */

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { useLoaded } from "./hooks";
import { type Attachment, readText, type Test } from "./record";
import { faultLines } from "./traffic/rows";
import { count, isAlarming, output, visible } from "./words";

const FIRST_LINES = 3;

export function Leads({ test }: { test: Test }): JSX.Element {
  const alarming = test.error ? test.lines.filter((line) => isAlarming(output(line.text))) : [];
  const files = ["requests", "console"].flatMap((kind) =>
    test.attachments.filter((file) => file.kind === kind),
  );
  const hasSessions = new Set(files.map((file) => file.name)).size > 1;
  const hosts = test.unknownHosts.map(
    ({ service, hostname, apart }) =>
      `${service ?? "The test"} looked up ${hostname}, ${apart ? "which is on none of its networks" : "and nothing answers to it"}.`,
  );
  return (
    <dl class="leads">
      <Lead title="Failed inside" lines={test.error && test.traffic ? faultLines(test.traffic) : []} />
      <Lead
        title="Unknown hosts"
        lines={hosts}
        hint="Give the name to a service or a fake, or list it in allowedHosts or blockedHosts."
      />
      {[...Map.groupBy(alarming, (line) => line.service)].map(([service, lines]) => (
        <Lead
          key={service}
          title={`${service ?? "The test"} logged`}
          lines={lines.map((line) => line.text)}
        />
      ))}
      {files.map((file) => (
        <FileLead key={file.path} file={file} named={hasSessions} />
      ))}
    </dl>
  );
}

function FileLead({ file, named }: { file: Attachment; named: boolean }): JSX.Element {
  const { value, error } = useLoaded(file, async () => (file.block ? readText(file.block) : ""));
  const title =
    (file.kind === "console" ? "Console errors" : "Failed requests") + (named ? ` (${file.name})` : "");
  return <Lead title={title} lines={value?.split("\n").filter(Boolean) ?? []} note={file.note ?? error} />;
}

interface LeadProps {
  title: string;
  lines: string[];
  /** Shown with the lines. */
  hint?: string;
  /** Shown even without any. */
  note?: string;
}

function Lead({ title, lines, hint, note }: LeadProps): JSX.Element | null {
  const [whole, setWhole] = useState(false);
  if (lines.length === 0 && !note) return null;
  // An indented line is a frame of the error above it.
  const shown = whole
    ? lines
    : lines.filter((line, index) => index === 0 || !/^\s/.test(line)).slice(0, FIRST_LINES);
  return (
    <div>
      <dt>{visible(title)}</dt>
      <dd>
        <pre>{output(shown.join("\n"))}</pre>
        {shown.length < lines.length && (
          <button type="button" class="link" onClick={() => setWhole(true)}>
            {count(lines.length - shown.length, "more line")}
          </button>
        )}
        {(note ?? hint) && <p class="note">{visible(note ?? hint ?? "")}</p>}
      </dd>
    </div>
  );
}
