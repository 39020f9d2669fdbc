/** The list of keys, and the libraries' licences. */

import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

const KEYS: [string[], string][] = [
  [["↓", "↑"], "Next or previous event; also j and k"],
  [["→", "←"], "Unfold or fold it; Enter does either"],
  [["J", "K"], "Next or previous test"],
  [["f"], "Next failed test"],
  [["e"], "The event that failed"],
  [["/"], "Search the tests"],
  [["Space"], "Play the event's part of the replay"],
  [["b"], "The replay before or after the event"],
  [["z"], "The replay or screenshot at full size"],
  [["l"], "Show or hide log lines"],
  [["c"], "Copy a link to the event"],
  [["t"], "Light or dark"],
];

export function Help({ close }: { close: () => void }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} class="help" aria-label="Keys" onClose={close}>
      <header>
        <h2>Keys</h2>
        <button type="button" onClick={close}>
          Close
        </button>
      </header>
      <dl>
        {KEYS.map(([keys, meaning]) => (
          <div key={meaning}>
            <dt>
              {keys.map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dt>
            <dd>{meaning}</dd>
          </div>
        ))}
      </dl>
      <details>
        <summary>Licences of the libraries in this file</summary>
        <pre>{document.getElementById("licences")?.textContent}</pre>
      </details>
    </dialog>
  );
}
