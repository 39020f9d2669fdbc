/** The live fakes of one fork, and the server to which the gateway passes their requests. */

import { AsyncLocalStorage } from "node:async_hooks";
import type { CallRunner } from "../ops/context";
import { attach } from "../reads/journal";
import { SuiteError } from "../source/problem";
import { HandlerFake, ReplayFake } from "./define";
import { type Answerer, Exchange, type Fail } from "./exchange";
import { wrapHelpers } from "./helpers";
import { Player } from "./player";

const PORT = 7999;

/** The server outlives every job. From here, a call belongs to whichever test is running. */
const outsideJobs = AsyncLocalStorage.snapshot();

type Served = Omit<Answerer, "answer"> & { answer(request: Request, callRunner: CallRunner): unknown };

export class Fakes {
  /** `ctx.fakes`. */
  readonly helpers: Record<string, unknown> = {};
  readonly #served = new Map<string, Served>();
  readonly #players = new Map<string, Player>();

  /** `definitions` is the environment's `fakes`, which `readFakes` has accepted. */
  constructor(definitions: object = {}) {
    for (const [key, fake] of Object.entries(definitions)) {
      if (fake instanceof HandlerFake) this.#addHandler(key, fake);
      else if (fake instanceof ReplayFake) this.#addPlayer(key, fake);
    }
  }

  /** Gives nothing for an environment without fakes, which needs no server. */
  listen(callRunner: CallRunner, fail: Fail, port: number = PORT): Bun.Server<undefined> | null {
    if (this.#served.size === 0) return null;
    const serve = (request: Request): Response | Promise<Response> => {
      const fake = this.#served.get(request.headers.get("x-forkspec-fake") ?? "");
      if (!fake) return new Response("forkspec: call a fake at one of its hostnames\n", { status: 404 });
      attach(`the boot called the fake "${fake.key}"`);
      return new Exchange(
        request,
        { ...fake, answer: (asked) => fake.answer(asked, callRunner) },
        fail,
      ).run();
    };
    return Bun.serve({
      hostname: "127.0.0.1",
      port,
      development: false,
      idleTimeout: 0,
      maxRequestBodySize: Number.MAX_SAFE_INTEGER,
      fetch: (request) => outsideJobs(serve, request),
    });
  }

  /** From now on these fakes send their calls to the runner. */
  record(keys: readonly string[]): void {
    for (const [key, player] of this.#players) player.recording = keys.includes(key);
  }

  #addHandler(key: string, { definition, location }: HandlerFake): void {
    const state = once(() => {
      attach(`the boot used the fake "${key}"`);
      const made = definition.state?.();
      if (!(made instanceof Promise)) return made;
      throw new SuiteError(`fake "${key}": "state" is async`, "fill it in the environment's setup", location);
    });
    const get = once(() =>
      wrapHelpers(key, definition.helpers ? definition.helpers({ state: state() }) : {}, location),
    );
    Object.defineProperty(this.helpers, key, { get, enumerable: true });
    this.#served.set(key, { key, location, answer: (request) => definition.handler(request, state()) });
  }

  #addPlayer(key: string, fake: ReplayFake): void {
    const player = new Player(key, fake);
    this.#players.set(key, player);
    this.helpers[key] = {};
    this.#served.set(key, { key, location: fake.location, answer: player.answer.bind(player) });
  }
}

function once<T>(make: () => T): () => T {
  let made: { value: T } | undefined;
  return () => {
    made ??= { value: make() };
    return made.value;
  };
}
