/** One terminal's asciicast in one test. */

import type { TestFiles } from "../../core/timeline/attachments";
import type { Screen } from "./screen";

/** Characters of one event, so that a burst of output fills the file rather than miss it. */
const PIECES = /.{1,16384}/gsu;

export class Cast {
  /** It begins with what the screen shows, which an earlier test may have left. */
  constructor(
    readonly files: TestFiles,
    private readonly name: string,
    screen: Screen,
  ) {
    const [width, height] = screen.size;
    files.append("cast", name, `${JSON.stringify({ version: 2, width, height })}\n`);
    const drawn = screen.redraw();
    if (drawn !== "") this.#append(0, "o", drawn);
  }

  output(text: string): void {
    if (this.files.isFull("cast", this.name)) return;
    for (const [piece] of text.matchAll(PIECES)) this.#append(this.#now(), "o", piece);
  }

  resize(cols: number, rows: number): void {
    this.#append(this.#now(), "r", `${cols}x${rows}`);
  }

  #now(): number {
    return Math.round(performance.now() - this.files.startedAt) / 1000;
  }

  #append(seconds: number, code: string, data: string): void {
    const ending = (notice: string): string =>
      `${JSON.stringify([seconds, "o", `\x1b[0m\r\n(${notice})`])}\n`;
    this.files.append("cast", this.name, `${JSON.stringify([seconds, code, data])}\n`, ending);
  }
}
