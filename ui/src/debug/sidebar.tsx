/** The test's line and its failure, the locators that were picked, and where debuggers attach. */

import { useState } from "preact/hooks";
import type { DebugState, DebugTarget } from "../generated";
import { socketAddress } from "./connection";

const DEVTOOLS = "devtools://devtools/bundled/js_app.html?v8only=true&ws=";
const COPIED_MS = 1500;

export function Sidebar({ state, picked }: { state: DebugState; picked: string[] }) {
  const { location, failure, targets } = state;
  return (
    <aside>
      {(location || failure) && (
        <section>
          <h2>{location ? `${location.file}:${location.line}` : "The failure"}</h2>
          {location?.text && <pre class="line">{location.text.trim()}</pre>}
          {failure && <pre class="failure">{failure}</pre>}
        </section>
      )}
      <section aria-label="Locators">
        <h2>Locators</h2>
        {picked.length === 0 && <p class="note">Press “Pick locator”, and click an element of the page.</p>}
        {picked.map((code) => (
          <Copyable key={code} text={code} />
        ))}
      </section>
      <section aria-label="Debuggers">
        <h2>Debuggers</h2>
        {targets.length === 0 && (
          <p class="note">
            To attach one, run the command with <code>--inspect</code>, <code>--inspect-service</code> or{" "}
            <code>--forward</code>.
          </p>
        )}
        {targets.map((target) => (
          <Target key={target.name} {...target} />
        ))}
      </section>
    </aside>
  );
}

function Target({ name, address, attached }: DebugTarget) {
  return (
    <>
      <h3>
        {name} <span class="note">{attached > 0 ? "attached" : "not attached"}</span>
      </h3>
      {address.type === "port" ? (
        <>
          <Copyable text={`127.0.0.1:${address.port}`} />
          {attached > 0 && <p class="note">Until this debugger leaves, no wait of the test times out.</p>}
        </>
      ) : (
        <>
          <Copyable label="For Chrome's address bar" text={DEVTOOLS + socketAddress(address.path)} />
          <Copyable label="For an editor" text={`ws://${socketAddress(address.path)}`} />
        </>
      )}
    </>
  );
}

function Copyable({ text, label }: { text: string; label?: string }) {
  const [word, setWord] = useState("Copy");
  const copy = async (): Promise<void> => {
    setWord(
      await navigator.clipboard.writeText(text).then(
        () => "Copied",
        () => "Refused",
      ),
    );
    setTimeout(() => setWord("Copy"), COPIED_MS);
  };
  return (
    <div class="copyable">
      <div>
        {label && <p class="note">{label}</p>}
        <code class={label && "one-line"}>{text}</code>
      </div>
      <button type="button" class="link" onClick={copy}>
        {word}
      </button>
    </div>
  );
}
