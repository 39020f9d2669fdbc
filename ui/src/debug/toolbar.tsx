/** The open pages, the shown one's address, and the switch for picking. */

import type { View } from "./connection";

export interface PickingProps {
  view: View;
  isPicking: boolean;
  setPicking(isPicking: boolean): void;
}

const MOVES = [
  ["goBack", "Back", "←"],
  ["goForward", "Forward", "→"],
  ["reload", "Reload", "↻"],
] as const;

export function Toolbar({ view, isPicking, setPicking }: PickingProps) {
  const url = view.tabs.find(({ id }) => id === view.shown)?.url;
  const go = (event: SubmitEvent): void => {
    event.preventDefault();
    const typed = String(new FormData(event.currentTarget as HTMLFormElement).get("url")).trim();
    view.forget("error");
    view.send({ type: "goto", url: /^(\w+:\/\/|about:)/.test(typed) ? typed : `http://${typed}` });
  };
  return (
    <>
      {view.tabs.length > 1 && (
        <nav aria-label="Pages">
          {view.tabs.map(({ id, name, url }) => (
            <button
              key={id}
              type="button"
              title={url}
              aria-pressed={id === view.shown}
              onClick={() => view.send({ type: "show", id })}
            >
              {name}
            </button>
          ))}
        </nav>
      )}
      <form class="toolbar" onSubmit={go}>
        {MOVES.map(([type, label, sign]) => (
          <button
            key={type}
            type="button"
            class="quiet"
            aria-label={label}
            title={label}
            onClick={() => view.send({ type })}
          >
            {sign}
          </button>
        ))}
        <input
          key={url}
          name="url"
          aria-label="Address"
          defaultValue={url}
          spellcheck={false}
          autocomplete="off"
        />
        <button
          type="button"
          aria-pressed={isPicking}
          onClick={() => {
            view.forget("located");
            setPicking(!isPicking);
          }}
        >
          Pick locator
        </button>
      </form>
      {view.error && (
        <p class="notice" role="alert">
          {view.error}{" "}
          <button type="button" class="link" onClick={() => view.forget("error")}>
            Dismiss
          </button>
        </p>
      )}
    </>
  );
}
