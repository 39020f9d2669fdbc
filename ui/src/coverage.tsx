/** For each of the project's files, the tests that ran its code. */

import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { StatusIcon } from "./icon";
import type { Covered, CoveredFile, Run, TestEntry } from "./record";
import { linkTo } from "./route";
import { count, visible } from "./words";

const SHOWN_FILES = 200;

type Tests = Map<string, TestEntry>;

export function Coverage({ run }: { run: Run }): JSX.Element | null {
  const [query, setQuery] = useState("");
  const tests = useMemo(() => new Map(run.tests.map((test) => [test.id, test])), [run]);
  if (!run.coverage?.length) return null;
  const files = run.coverage.filter((file) => file.path.toLowerCase().includes(query.trim().toLowerCase()));
  return (
    <section class="coverage">
      <header>
        <h2>Coverage</h2>
        <input
          type="search"
          placeholder="Find a file"
          aria-label="Find a file"
          value={query}
          onInput={(event) => setQuery(event.currentTarget.value)}
        />
      </header>
      {files.slice(0, SHOWN_FILES).map((file) => (
        <File key={file.path} file={file} tests={tests} />
      ))}
      {files.length === 0 && <p class="note">No file that was loaded matches.</p>}
      {files.length > SHOWN_FILES && <p class="note">{count(files.length - SHOWN_FILES, "more file")}</p>}
    </section>
  );
}

function File({ file, tests }: { file: CoveredFile; tests: Tests }): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  const [chosen, setChosen] = useState(-1);
  const ran = file.functions.filter((it) => it.boot || it.tests.length > 0).length;
  const shown = file.functions[chosen] ?? file;
  const choice = (index: number, label: string, covered: Covered): JSX.Element => (
    <button key={index} type="button" aria-pressed={chosen === index} onClick={() => setChosen(index)}>
      <code>{label}</code> <span class="note">{who(covered)}</span>
    </button>
  );
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <code>{visible(file.path)}</code>
        <span class="note">
          {file.functions.length > 0 && `${ran} of ${count(file.functions.length, "function")} ran · `}
          {who(file)}
        </span>
      </summary>
      {isOpen && (
        <div>
          <div class="functions">
            {choice(-1, "the whole file", file)}
            {file.functions.map((it, index) =>
              choice(index, `${it.line}: ${it.name ? `${visible(it.name)}()` : "a function"}`, it),
            )}
          </div>
          <div class="covering">
            {shown.boot && <p class="note">The boot, and so every test</p>}
            {shown.tests.map((id) => (
              <a key={id} href={linkTo(id)}>
                <StatusIcon status={tests.get(id)?.status ?? "skipped"} />{" "}
                {visible(tests.get(id)?.name ?? id)}
              </a>
            ))}
          </div>
        </div>
      )}
    </details>
  );
}

function who({ boot, tests }: Covered): string {
  return (
    [boot && "boot", tests.length > 0 && count(tests.length, "test")].filter(Boolean).join(", ") || "not run"
  );
}
