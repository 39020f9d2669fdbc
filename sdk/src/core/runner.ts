/** The socket that the runner connects to: one JSON value a line, one connection at a time. */

import type { Socket } from "bun";
import type { CheckReport, Discovery, FromDebugged, FromHarness, Reply, Request, ToHarness } from "./wire";

export type JobMessage = Exclude<ToHarness, { type: "reply" }>;

interface Handlers {
  connected(): void;
  job(message: JobMessage): void;
}

const NEWLINE = 10;

class RunnerConnection {
  #socket: Socket | null = null;
  #unread: Buffer[] = [];
  #unsent: Buffer[] = [];
  #lastCall = 0;
  readonly #calls = new Map<number, (reply: Reply) => void>();

  listen(name: string, handlers: Handlers): void {
    Bun.listen({
      unix: `\0${name}`,
      socket: {
        open: (socket) => {
          this.#drop(this.#socket);
          this.#socket = socket;
          handlers.connected();
        },
        data: (socket, chunk) => {
          if (socket === this.#socket) this.#receive(chunk, handlers);
        },
        drain: () => this.#flush(),
        end: (socket) => this.#drop(socket),
        close: (socket) => this.#drop(socket),
      },
    });
  }

  /** Writes at once, so that the runner has the event even if the test then loops for ever. */
  send(message: FromHarness): void {
    if (!this.#socket) return;
    this.#unsent.push(Buffer.from(encodeLine(message)));
    this.#flush();
  }

  call(request: Request): Promise<Reply> {
    if (!this.#socket) return Promise.resolve({ type: "error", message: "no test or setup is running" });
    return new Promise((resolve) => {
      const call = ++this.#lastCall;
      this.#calls.set(call, resolve);
      this.send({ type: "call", call, request });
    });
  }

  #flush(): void {
    for (let next = this.#unsent[0]; next && this.#socket; next = this.#unsent[0]) {
      const written = this.#socket.write(next);
      if (written < next.length) {
        this.#unsent[0] = next.subarray(Math.max(written, 0));
        return;
      }
      this.#unsent.shift();
    }
  }

  #receive(chunk: Buffer, handlers: Handlers): void {
    let rest = chunk;
    for (let end = rest.indexOf(NEWLINE); end >= 0; end = rest.indexOf(NEWLINE)) {
      const line = Buffer.concat([...this.#unread, rest.subarray(0, end)]).toString();
      this.#unread = [];
      rest = rest.subarray(end + 1);
      const message: ToHarness = JSON.parse(line);
      if (message.type === "reply") {
        this.#calls.get(message.call)?.(message.reply);
        this.#calls.delete(message.call);
      } else {
        handlers.job(message);
      }
    }
    if (rest.length > 0) this.#unread.push(Buffer.from(rest));
  }

  /**
   * Closes the descriptor: a snapshot can't hold a connection that leaves the fork. Open calls
   * belong to a job that has already failed, and are never answered.
   */
  #drop(socket: Socket | null): void {
    if (!socket || socket !== this.#socket) return;
    this.#socket = null;
    this.#unread = [];
    this.#unsent = [];
    this.#calls.clear();
    socket.close();
  }
}

export const runner: RunnerConnection = new RunnerConnection();

/** Throws if the runner refuses. */
export async function askRunner<Type extends Request["type"]>(
  request: Request & { type: Type },
): Promise<Extract<Reply, { type: Type extends `${string}Terminal` ? "terminal" : Type }>> {
  const reply = await runner.call(request);
  if (reply.type === "error") throw new Error(reply.message);
  return reply as never;
}

/** One line of JSON. The runner's parser refuses half a surrogate pair, which a cut can leave. */
export function encodeLine(message: CheckReport | Discovery | FromDebugged | FromHarness): string {
  const json = JSON.stringify(message);
  if (!json.includes("\\ud")) return `${json}\n`;
  const whole = json.replace(/\\(?:\\|ud[89a-f][\da-f]{2})/g, (sequence) =>
    sequence === "\\\\" ? sequence : "\ufffd",
  );
  return `${whole}\n`;
}
