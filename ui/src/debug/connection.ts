/** The page's two connections: to the runner for the test's state, and into the fork for its pages. */

import { useEffect, useMemo, useState } from "preact/hooks";
import type { FromView, ToView } from "../../../sdk/src/harness/debug/view/messages";
import type { DebugState } from "../generated";

type Of<Type extends FromView["type"]> = Extract<FromView, { type: Type }>;

interface Heard extends Omit<Of<"tabs">, "type"> {
  picture?: Of<"picture">;
  located?: Of<"located">;
  choices?: Of<"choices">;
  error?: string;
  /** The latest comes first. */
  picked: string[];
  isClosed?: boolean;
}

export interface View extends Heard {
  send(message: ToView): void;
  forget(what: "located" | "choices" | "error"): void;
}

/** Without its scheme. It has the token, as the page's own address does. */
export const socketAddress = (path: string): string => `${location.host}${location.pathname}${path}`;

export function resume(): void {
  // The state's connection tells of an end.
  fetch("resume", { method: "POST", referrerPolicy: "same-origin" }).catch(() => {});
}

export function useDebugState(): { state: DebugState | undefined; isLost: boolean } {
  const [state, setState] = useState<DebugState>();
  const [isLost, setLost] = useState(false);
  useEffect(() => {
    const events = new EventSource("state");
    events.onmessage = ({ data }) => setState(JSON.parse(data));
    events.onerror = () => {
      events.close();
      setLost(true);
    };
  }, []);
  return { state, isLost };
}

export function useView(): View {
  const [heard, setHeard] = useState<Heard>({ tabs: [], shown: null, dialog: null, picked: [] });
  const socket = useMemo(() => {
    const opened = new WebSocket(`ws://${socketAddress("view")}`);
    opened.onmessage = ({ data }) => setHeard((before) => hear(before, JSON.parse(data)));
    opened.onclose = () =>
      setHeard((before) => ({ ...before, isClosed: true, error: "The test's process has ended." }));
    return opened;
  }, []);
  return {
    ...heard,
    send: (message) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(message)),
    forget: (what) => setHeard((before) => ({ ...before, [what]: undefined })),
  };
}

function hear(before: Heard, message: FromView): Heard {
  switch (message.type) {
    case "tabs": {
      const { tabs, shown, dialog } = message;
      const stale =
        shown === before.shown ? {} : { located: undefined, choices: undefined, error: undefined };
      return { ...before, ...stale, tabs, shown, dialog };
    }
    case "located": {
      const others = before.picked.filter((code) => code !== message.code);
      return {
        ...before,
        located: message,
        picked: message.isPicked ? [message.code, ...others] : before.picked,
      };
    }
    case "error":
      return { ...before, error: message.message };
    default:
      return { ...before, [message.type]: message };
  }
}
