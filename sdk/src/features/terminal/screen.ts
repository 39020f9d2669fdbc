/** Renders a terminal's output with headless xterm. */

import type { SerializeAddon } from "@xterm/addon-serialize";
import type { Terminal as Xterm } from "@xterm/headless";
import { History, type Row, readRow } from "./history";

/** Rows that xterm keeps after they scroll out of view. */
const SCROLLBACK = 10_000;

export class Screen {
  #answers = "";
  readonly #history: History;

  private constructor(
    private readonly xterm: Xterm,
    private readonly serializer: SerializeAddon,
  ) {
    this.#history = new History(xterm);
    xterm.loadAddon(serializer);
    xterm.onData((answer) => {
      this.#answers += answer;
    });
  }

  static async create(cols: number, rows: number): Promise<Screen> {
    const [{ Terminal }, { SerializeAddon }] = await Promise.all([
      import("@xterm/headless"),
      import("@xterm/addon-serialize"),
    ]);
    const xterm = new Terminal({
      cols,
      rows,
      scrollback: SCROLLBACK,
      allowProposedApi: true,
      logLevel: "off",
    });
    return new Screen(xterm, new SerializeAddon());
  }

  get size(): [number, number] {
    return [this.xterm.cols, this.xterm.rows];
  }

  get applicationCursor(): boolean {
    return this.xterm.modes.applicationCursorKeysMode;
  }

  write(output: string): Promise<void> {
    return new Promise((resolve) => this.xterm.write(output, resolve));
  }

  resize(cols: number, rows: number): void {
    this.#history.makeRoomFor(cols);
    this.xterm.resize(cols, rows);
  }

  /** What the terminal has to say to the program's questions, such as where the cursor is. */
  takeAnswers(): string {
    const answers = this.#answers;
    this.#answers = "";
    return answers;
  }

  /** The rows in view, without the blanks at their ends. */
  visible(): string {
    const rows = this.#rowsFrom(this.xterm.buffer.active.baseY).slice(0, this.xterm.rows);
    return joinRows(rows.map((row) => ({ ...row, wrapped: false })));
  }

  /** Every line, as long as the program wrote it. */
  text(): string {
    const earlier = this.xterm.buffer.active.type === "normal" ? this.#history.rows : [];
    return joinRows(earlier.concat(this.#rowsFrom(0)));
  }

  /** The lines in view, as long as the program wrote them. */
  visibleLines(): string {
    return joinRows(this.#rowsFrom(this.xterm.buffer.active.baseY));
  }

  #rowsFrom(start: number): Row[] {
    const buffer = this.xterm.buffer.active;
    return Array.from({ length: buffer.length - start }, (_, index) =>
      readRow(buffer.getLine(start + index)),
    );
  }

  /** The output that draws this screen on a blank one. */
  redraw(): string {
    return this.serializer.serialize({ scrollback: 0 });
  }
}

function joinRows(rows: readonly Row[]): string {
  const lines: string[] = [];
  for (const { text, wrapped } of rows) lines.push((wrapped ? (lines.pop() ?? "") : "") + text);
  return lines
    .map((line) => line.trimEnd())
    .join("\n")
    .trimEnd();
}
