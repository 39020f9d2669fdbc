/** The rows that have left xterm's scrollback, kept as text, which takes far less room. */

import type { IBufferLine, IMarker, Terminal as Xterm } from "@xterm/headless";

export interface Row {
  text: string;
  /** It goes on from the row before. */
  wrapped: boolean;
}

export function readRow(line: IBufferLine | undefined): Row {
  return { text: line?.translateToString(true) ?? "", wrapped: line?.isWrapped ?? false };
}

export class History {
  rows: Row[] = [];
  /** On the oldest row of a full scrollback. xterm disposes of it when it drops that row. */
  #marker: IMarker | undefined;

  constructor(private readonly xterm: Xterm) {
    xterm.onScroll(() => this.#watchOldestRow());
    // A program may erase the scrollback, or reset the terminal. False lets xterm act too.
    const erase = (): boolean => {
      this.#unwatch();
      this.rows = [];
      return false;
    };
    const erasesScrollback = (mode: unknown): boolean => mode === 3 && xterm.buffer.active.type === "normal";
    xterm.parser.registerCsiHandler({ final: "J" }, ([mode]) => erasesScrollback(mode) && erase());
    xterm.parser.registerEscHandler({ final: "c" }, erase);
  }

  /** A smaller screen needs more rows for the same text, and xterm would drop them all at once. */
  makeRoomFor(cols: number): void {
    this.#unwatch();
    const { options, buffer } = this.xterm;
    const needed = buffer.normal.length * (Math.ceil(this.xterm.cols / cols) + 1);
    options.scrollback = Math.max(options.scrollback ?? 0, needed);
  }

  #watchOldestRow(): void {
    const buffer = this.xterm.buffer.active;
    if (this.#marker || buffer.baseY < (this.xterm.options.scrollback ?? 0)) return;
    const row = readRow(buffer.getLine(0));
    const marker = this.xterm.registerMarker(-buffer.baseY - buffer.cursorY);
    this.#marker = marker;
    marker?.onDispose(() => {
      if (this.#marker === marker) this.rows.push(row);
      this.#marker = undefined;
    });
  }

  #unwatch(): void {
    const marker = this.#marker;
    this.#marker = undefined;
    marker?.dispose();
  }
}
