/** Ties components to promises and to the keyboard. */

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

export interface Loading<T> {
  value?: T;
  error?: string;
}

/** Runs `load` again when `key` changes. A result for another key is never given. */
export function useLoaded<T>(key: unknown, load: () => Promise<T>): Loading<T> {
  const [state, setState] = useState<Loading<T> & { key?: unknown }>({});
  useLayoutEffect(() => {
    let wanted = true;
    load().then(
      (value) => wanted && setState({ key, value }),
      (error: Error) => wanted && setState({ key, error: error.message }),
    );
    return () => {
      wanted = false;
    };
  }, [key]);
  return state.key === key ? state : {};
}

/** Single-key shortcuts. They yield to typing, and to what a focused control does with the key. */
export function useKeys(actions: Record<string, () => void>): void {
  const latest = useRef(actions);
  latest.current = actions;
  useLayoutEffect(() => {
    const listen = (event: KeyboardEvent): void => {
      const action = latest.current[event.key];
      if (!action || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
      if (event.target instanceof Element && event.target.closest(controlsThatUse(event.key))) return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", listen);
    return () => removeEventListener("keydown", listen);
  }, []);
}

function controlsThatUse(key: string): string {
  if (key === "Enter") return "input[type=search], dialog, a, button, summary";
  if (key === " ") return "input[type=search], dialog, button, summary";
  if (key === "Home" || key === "End") return "input, dialog";
  if (key.startsWith("Page")) return "dialog";
  return key.startsWith("Arrow") ? "input, dialog, .scrolls" : "input[type=search], dialog";
}

/** A choice that outlasts the page, where the browser lets a file keep one. */
export function useSetting(name: string, initial: string): [string, (value: string) => void] {
  const [value, setValue] = useState(() => attempt(() => localStorage.getItem(`forkspec.${name}`)));
  useEffect(() => {
    if (value) attempt(() => localStorage.setItem(`forkspec.${name}`, value));
  }, [name, value]);
  return [value ?? initial, setValue];
}

function attempt<T>(work: () => T): T | null {
  try {
    return work();
  } catch {
    return null;
  }
}
