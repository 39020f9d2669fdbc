/** A command on a PTY in a service's container. The runner is polled for its output. */

import { askRunner } from "../../core/runner";
import { TestFiles } from "../../core/timeline/attachments";
import { within } from "../../core/waiting";
import type { Reply, Request } from "../../core/wire";
import { Cast } from "./cast";
import { Screen } from "./screen";

export type OpenRequest = Extract<Request, { type: "openTerminal" }>;
type Use = Partial<Pick<Extract<Request, { type: "useTerminal" }>, "input" | "resize" | "close">>;

/** Between ops the output is still taken, so that the cast keeps time and the program isn't stalled. */
const BACKGROUND_MS = 50;
const LAST_OUTPUT_MS = 2000;

export class Pty {
  exitCode: number | null = null;
  closed = false;
  /** Counts the replies that had output. */
  changes = 0;
  #id = 0;
  readonly #decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  #cast: Cast | null = null;
  #background: Timer | undefined;
  /** Calls go one at a time, or their output could be rendered out of order. */
  #queue: Promise<unknown> = Promise.resolve();

  private constructor(
    readonly name: string,
    readonly service: string,
    readonly screen: Screen,
    private readonly onOutput?: (text: string) => void,
  ) {}

  static async open(name: string, request: OpenRequest, onOutput?: (text: string) => void): Promise<Pty> {
    const pty = new Pty(name, request.service, await Screen.create(request.cols, request.rows), onOutput);
    const reply = await askRunner(request);
    pty.#record();
    await pty.#receive(reply);
    return pty;
  }

  get ended(): boolean {
    return this.closed || this.exitCode !== null;
  }

  /** Does what is asked, and renders the output that has come since the last call. */
  use(request: Use = {}): Promise<void> {
    this.#record();
    return this.#enqueue(request);
  }

  /** No call may be open when the runner hangs up, or its output would be lost to the children. */
  async endTest(): Promise<void> {
    if (!this.#cast) return;
    clearTimeout(this.#background);
    this.#background = undefined;
    await within(
      LAST_OUTPUT_MS,
      this.#enqueue({}).catch(() => {}),
    );
    this.#queue = Promise.resolve();
    this.#cast = null;
  }

  /** Only a test that uses the terminal gets its cast. */
  #record(): void {
    const files = TestFiles.current;
    if (!files || this.#cast?.files === files) return;
    this.#cast = new Cast(files, this.name, this.screen);
    this.#pollLater();
  }

  #pollLater(): void {
    const timer = setTimeout(async () => {
      // The next op meets the same error, and reports it.
      const answered = await this.#enqueue({}).then(
        () => true,
        () => false,
      );
      if (answered && !this.ended && this.#background === timer) this.#pollLater();
    }, BACKGROUND_MS);
    this.#background = timer;
  }

  #enqueue({ input = null, resize = null, close = false }: Use): Promise<void> {
    const turn = this.#queue.then(async () => {
      if (this.ended) return;
      if (resize) {
        this.screen.resize(...resize);
        this.#cast?.resize(...resize);
      }
      const typed = this.screen.takeAnswers() + (input ?? "") || null;
      const request = { service: this.service, terminal: this.#id, resize, input: typed, close };
      const reply = await askRunner({ type: "useTerminal", ...request }).finally(() => {
        this.closed = close;
      });
      await this.#receive(reply);
    });
    this.#queue = turn.catch(() => {});
    return turn;
  }

  async #receive(reply: Extract<Reply, { type: "terminal" }>): Promise<void> {
    this.#id = reply.terminal;
    const text = this.#decoder.decode(Buffer.from(reply.outputBase64, "base64"), {
      stream: reply.exitCode === null,
    });
    if (text !== "") {
      this.#cast?.output(text);
      this.onOutput?.(text);
      await this.screen.write(text);
      this.changes++;
    }
    this.exitCode = reply.exitCode;
  }
}
