/** Renders a terminal's output with headless xterm. */

import type { SerializeAddon } from "@xterm/addon-serialize";
import type { Terminal as Xterm } from "@xterm/headless";

/** Rows that are kept after they scroll out of view. */
const SCROLLBACK = 10_000;

export class Screen {
  #answers = "";

  private constructor(
    private readonly xterm: Xterm,
    private readonly serializer: SerializeAddon,
  ) {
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
    const buffer = this.xterm.buffer.active;
    const row = (_: unknown, index: number): string =>
      buffer
        .getLine(buffer.baseY + index)
        ?.translateToString(true)
        .trimEnd() ?? "";
    return Array.from({ length: this.xterm.rows }, row).join("\n").trimEnd();
  }

  /** Every line that is kept, as long as the program wrote it. */
  text(): string {
    const buffer = this.xterm.buffer.active;
    const lines: string[] = [];
    for (let index = 0; index < buffer.length; index++) {
      const row = buffer.getLine(index);
      const start = row?.isWrapped ? (lines.pop() ?? "") : "";
      lines.push(start + (row?.translateToString(true) ?? ""));
    }
    return lines
      .map((line) => line.trimEnd())
      .join("\n")
      .trimEnd();
  }

  /** The output that draws this screen on a blank one. */
  redraw(): string {
    return this.serializer.serialize({ scrollback: 0 });
  }
}
