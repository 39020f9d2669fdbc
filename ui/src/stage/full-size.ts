/** Gives the stage the whole window, in which a screen is shown pixel for pixel. */

import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { useKeys } from "../hooks";

/** A click on one of these switches too. A terminal is left out, so that its text can be selected. */
const PICTURES = ".stage .replay .screen, .stage .window img";

export function useFullSize(stage: RefObject<HTMLElement | null>): [boolean, () => void] {
  const [isFull, setFull] = useState(false);
  const switchFull = (): void => setFull((was) => !was);
  useKeys({ z: switchFull, Escape: () => setFull(false) });
  useLayoutEffect(() => {
    const onClick = ({ target }: MouseEvent): void => {
      if (target instanceof Element && target.closest(PICTURES)) switchFull();
    };
    // The keyboard must not work in what the stage covers.
    const onFocus = ({ target }: FocusEvent): void => {
      if (target instanceof Element && !stage.current?.contains(target) && !target.closest("dialog"))
        setFull(false);
    };
    const listening = new AbortController();
    addEventListener("click", onClick, { signal: listening.signal });
    addEventListener("focusin", onFocus, { signal: listening.signal });
    return () => listening.abort();
  }, []);
  return [isFull, switchFull];
}
