/** The live fakes of one fork, and the server to which the gateway passes their requests. */

import { HandlerFake, ReplayFake } from "../../api/define/fakes";
import { once } from "../../core/objects";
import { attach } from "../../core/reads/journal";
import { SuiteError } from "../../core/source/problem";
import { outsideJobs } from "../../core/timeline/job";
import { FAKES_PORT } from "../../core/wire";
import { type Answerer, Exchange, type Fail } from "./exchange";
import { wrapHelpers } from "./helpers";
import { Player } from "./player";

export class Fakes {
  /** `ctx.fakes`. */
  readonly helpers: Record<string, unknown> = {};
  readonly #served = new Map<string, Answerer>();
  readonly #players = new Map<string, Player>();
  readonly #definitions = new Map<string, unknown>();

  /** `definitions` is the environment's `fakes`, which `readFakes` has accepted. */
  constructor(definitions: object = {}) {
    for (const [key, fake] of Object.entries(definitions)) this.#add(key, fake);
  }

  /** For fakes that nothing has used yet. */
  replace(successors: ReadonlyMap<unknown, unknown>): void {
    for (const [key, fake] of this.#definitions) this.#add(key, successors.get(fake) ?? fake);
  }

  /** An environment without fakes needs no server. */
  listen(fail: Fail): void {
    if (this.#served.size === 0) return;
    const serve = (request: Request): Response | Promise<Response> => {
      const fake = this.#served.get(request.headers.get("x-forkspec-fake") ?? "");
      if (!fake) return new Response("forkspec: call a fake at one of its hostnames\n", { status: 404 });
      attach(`the boot called the fake "${fake.key}"`);
      return new Exchange(request, fake, fail).run();
    };
    Bun.serve({
      hostname: "127.0.0.1",
      port: FAKES_PORT,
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

  #add(key: string, fake: unknown): void {
    this.#definitions.set(key, fake);
    if (fake instanceof HandlerFake) this.#addHandler(key, fake);
    else if (fake instanceof ReplayFake) this.#addPlayer(key, fake);
  }

  #addHandler(key: string, { definition, location }: HandlerFake): void {
    const state = once(() => {
      const made = definition.state?.();
      if (!(made instanceof Promise)) return made;
      throw new SuiteError(`fake "${key}": "state" is async`, "fill it in the environment's setup", location);
    });
    const get = once(() => {
      attach(`the boot used the fake "${key}"`);
      return wrapHelpers(key, definition.helpers ? definition.helpers({ state: state() }) : {}, location);
    });
    Object.defineProperty(this.helpers, key, { get, enumerable: true, configurable: true });
    this.#served.set(key, { key, location, answer: (request) => definition.handler(request, state()) });
  }

  #addPlayer(key: string, fake: ReplayFake): void {
    const player = new Player(key, fake);
    this.#players.set(key, player);
    this.helpers[key] = {};
    this.#served.set(key, { key, location: fake.location, answer: player.answer.bind(player) });
  }
}
