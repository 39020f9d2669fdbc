/** The page's picture, under a clear field that takes the pointer and the keys for it. */

import { useRef } from "preact/hooks";
import type { Box, Point } from "../../../sdk/src/harness/debug/view/messages";
import type { View } from "./connection";
import type { PickingProps } from "./toolbar";

const BUTTONS = ["left", "middle", "right"] as const;
/** For a wheel that counts in lines or pages. */
const PIXELS = [1, 40, 800];

const percent = (fraction: number): string => `${fraction * 100}%`;
const place = ({ x, y, width, height }: Box) => ({
  left: percent(x),
  top: percent(y),
  width: percent(width),
  height: percent(height),
});

function pointOf({ clientX, clientY, currentTarget }: MouseEvent): Point {
  const { left, top, width, height } = (currentTarget as Element).getBoundingClientRect();
  return { x: (clientX - left) / width, y: (clientY - top) / height };
}

/** The fork's Chromium is Linux's, where Control does what Command does on a Mac. */
const keyOf = ({ key }: KeyboardEvent): string => (key === "Meta" ? "Control" : key);

/** These give their text in an event of its own, or are this browser's. */
function isLeftAlone({ key, isComposing, ctrlKey, metaKey }: KeyboardEvent): boolean {
  return isComposing || /^(Dead|Process|Unidentified|F8)$/.test(key) || ((ctrlKey || metaKey) && key === "v");
}

export function Screen({ view, isPicking, setPicking }: PickingProps) {
  /** A key may have another name by the time that it goes up, as when Shift went up first. */
  const held = useRef(new Map<string, string>());
  const { picture, located, send } = view;

  const press = (type: "down" | "up", event: MouseEvent): void => {
    const button = BUTTONS[event.button];
    if (button && !isPicking) send({ type, button, clickCount: event.detail, ...pointOf(event) });
  };
  const pick = (event: MouseEvent): void => {
    if (!isPicking) return;
    send({ type: "locate", isPicked: true, ...pointOf(event) });
    setPicking(false);
  };
  const keyDown = (event: KeyboardEvent): void => {
    if (isLeftAlone(event)) return;
    event.preventDefault();
    if (isPicking) return;
    held.current.set(event.code, keyOf(event));
    send({ type: "keyDown", key: keyOf(event) });
  };
  const takeText = (event: Event): void => {
    const field = event.currentTarget as HTMLTextAreaElement;
    if ((event as InputEvent).isComposing || field.value === "") return;
    send({ type: "text", text: field.value });
    field.value = "";
  };

  return (
    <div class="stage">
      {view.dialog && <Dialog view={view} />}
      {picture?.id === view.shown && (
        <div class="screen" style={{ "--width": picture.width, "--height": picture.height }}>
          <img src={`data:image/jpeg;base64,${picture.jpeg}`} alt="" />
          <textarea
            aria-label="The test's page"
            class={isPicking ? "picking" : ""}
            onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
            onMouseDown={(event) => {
              view.forget("choices");
              press("down", event);
            }}
            onMouseUp={(event) => press("up", event)}
            onClick={pick}
            onMouseMove={(event) =>
              send(
                isPicking
                  ? { type: "locate", isPicked: false, ...pointOf(event) }
                  : { type: "move", ...pointOf(event) },
              )
            }
            onWheel={(event) => {
              event.preventDefault();
              const unit = PIXELS[event.deltaMode] ?? 1;
              send({
                type: "wheel",
                deltaX: event.deltaX * unit,
                deltaY: event.deltaY * unit,
                ...pointOf(event),
              });
            }}
            onContextMenu={(event) => event.preventDefault()}
            onKeyDown={keyDown}
            onKeyUp={(event) => send({ type: "keyUp", key: held.current.get(event.code) ?? keyOf(event) })}
            onInput={takeText}
            onCompositionEnd={takeText}
            onBlur={() => send({ type: "release" })}
          />
          {isPicking && located?.box && <div class="located" style={place(located.box)} />}
          {view.choices && <Choices view={view} />}
        </div>
      )}
      {isPicking && <code class="hint">{located?.code ?? "Click an element to get its locator"}</code>}
    </div>
  );
}

function Choices({ view }: { view: View }) {
  const { x = 0, y = 0, height = 0 } = view.choices?.box ?? {};
  const edge = y < 0.5 ? { top: percent(y + height) } : { bottom: percent(1 - y) };
  const choose = (index: number): void => {
    view.send({ type: "choose", index });
    view.forget("choices");
  };
  return (
    <div class="choices" style={{ left: percent(x), ...edge }}>
      {view.choices?.choices.map(({ index, label, isDisabled }) => (
        <button key={index} type="button" disabled={isDisabled} onClick={() => choose(index)}>
          {label || "\u00a0"}
        </button>
      ))}
    </div>
  );
}

function Dialog({ view: { dialog, send } }: { view: View }) {
  const field = useRef<HTMLInputElement>(null);
  const answer = (accept: boolean): void =>
    send({ type: "answer", accept, text: field.current?.value ?? "" });
  if (!dialog?.isAnswerable)
    return <p class="dialog">The page waits until the test answers {dialog?.text}.</p>;
  return (
    <div class="dialog" role="alertdialog" aria-label="The page's dialog">
      <p>{dialog.text}</p>
      {dialog.answer !== null && <input ref={field} aria-label="Answer" defaultValue={dialog.answer} />}
      <div>
        <button type="button" onClick={() => answer(false)}>
          Cancel
        </button>
        <button type="button" class="primary" onClick={() => answer(true)}>
          OK
        </button>
      </div>
    </div>
  );
}
