/** A client of the API in docs/api.md. */

import { connect, type Socket } from "node:net";
import { createInterface } from "node:readline";
import {
  API_VERSION,
  type ApiRequest,
  type Findings,
  type ForkClock,
  type ForkStatus,
  type JsonValue,
  type Welcome,
} from "../core/wire";
import { withoutOwnFrames } from "./frames";

type Op = ApiRequest["op"];
type Fields<Name extends Op> = Partial<Omit<Extract<ApiRequest, { op: Name }>, "op">>;

interface Results extends Record<Op, unknown> {
  hello: Welcome;
  snapshot: { snapshot: number; changed: boolean };
  call: JsonValue;
  select: (string | null)[];
  status: ForkStatus;
  clock: ForkClock;
  check: Findings;
}

interface Reply {
  id: number;
  result?: unknown;
  error?: string;
}

/** Does what must go with some requests. */
export interface Watcher {
  around<T>(op: Op, fields: object, ask: () => Promise<T>): Promise<T>;
}

export class Api {
  watcher: Watcher | undefined;
  /** Once this is there, the process's connections lead to its own forks. */
  readonly welcome: Promise<Welcome>;
  readonly #socket: Socket;
  readonly #waiting = new Map<number, (reply: Reply) => void>();
  #lastId = 0;
  #lost: string | undefined;

  constructor(path: string) {
    this.#socket = connect(path);
    const lose = (error?: Error): void => {
      this.#lost ??= `the connection to forkspec is lost${error ? `: ${error.message}` : ""}`;
      for (const id of this.#waiting.keys()) this.#settle({ id, error: this.#lost });
    };
    this.#socket.on("error", lose).on("close", () => lose());
    createInterface({ input: this.#socket })
      .on("line", (line) => this.#settle(JSON.parse(line)))
      .on("error", lose);
    this.welcome = this.ask("hello", { version: API_VERSION });
  }

  ask<Name extends Op>(op: Name, fields: Fields<Name> = {}): Promise<Results[Name]> {
    const send = (): Promise<Results[Name]> => this.#send(op, fields);
    return this.watcher ? this.watcher.around(op, fields, send) : send();
  }

  async #send<Name extends Op>(op: Name, fields: Fields<Name>): Promise<Results[Name]> {
    if (this.#lost) throw new Error(this.#lost);
    const id = ++this.#lastId;
    // Only a question keeps the process alive.
    this.#socket.ref().write(`${JSON.stringify({ id, op, ...fields })}\n`);
    const { result, error } = await new Promise<Reply>((resolve) => this.#waiting.set(id, resolve));
    if (error !== undefined) throw withoutOwnFrames(new Error(`forkspec: ${error}`));
    return result as Results[Name];
  }

  /** A request that could not be read has no id, and may be any that waits. */
  #settle(reply: Reply): void {
    for (const id of reply.id === null ? [...this.#waiting.keys()] : [reply.id]) {
      this.#waiting.get(id)?.(reply);
      this.#waiting.delete(id);
    }
    if (this.#waiting.size === 0) this.#socket.unref();
  }
}
