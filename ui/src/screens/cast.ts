/** A terminal, from its asciicast. */

import { Terminal } from "@xterm/xterm";
import { jsonLines, register, type Screen } from "./screen";

type CastEvent = [seconds: number, code: string, data: string];

const RESET = "\x1bc";
const LARGEST = 1000;

register("cast", (root, recording): Screen => {
  const [header, ...rest] = jsonLines<{ width?: number; height?: number }>(recording);
  if (!header?.width || !header.height) throw new Error("it is not an asciicast");
  const entries = (rest as unknown[]).filter(Array.isArray) as CastEvent[];
  const { width, height } = header;
  const terminal = new Terminal({
    disableStdin: true,
    scrollback: 0,
    fontSize: 13,
    fontFamily: getComputedStyle(root).getPropertyValue("--mono"),
    cursorInactiveStyle: "outline",
    theme: { background: "#14161c", foreground: "#e2e4ea" },
    // The application's escape codes may make links, which must lead nowhere.
    linkHandler: { activate: () => {} },
  });
  terminal.attachCustomKeyEventHandler(() => false);
  terminal.attachCustomWheelEventHandler(() => false);
  // Writing is asynchronous, so a resize has to queue with it.
  const resize = (columns: number, rows: number): void =>
    terminal.write("", () => terminal.resize(Math.min(columns | 0, LARGEST), Math.min(rows | 0, LARGEST)));
  resize(width, height);
  terminal.open(root);

  let written = 0;
  return {
    span: [0, (entries.at(-1)?.[0] ?? 0) * 1000],
    show(ms) {
      const wanted = entries.findLastIndex(([seconds]) => seconds * 1000 <= Math.max(ms, 0)) + 1;
      if (wanted < written) {
        terminal.write(RESET);
        resize(width, height);
        written = 0;
      }
      for (const [, code, data] of entries.slice(written, wanted)) {
        if (code === "o") terminal.write(String(data));
        if (code === "r") resize(...(String(data).split("x").map(Number) as [number, number]));
      }
      written = wanted;
    },
    address: () => null,
    close: () => terminal.dispose(),
  };
});
