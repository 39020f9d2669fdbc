// Makes the stack's state store read-only.
import type { Context, Effect, Engine } from "./engine.ts";

/** Every other method is refused, including any that a store adds of its own. */
const READS: ReadonlySet<PropertyKey> = new Set([
  "getVersion",
  "listStacks",
  "listStages",
  "list",
  "get",
  "getReplacedResources",
  "getOutput",
]);

interface Interaction {
  readonly output: { info(message: unknown): Effect };
  task(options: { readonly label?: string }, ...rest: unknown[]): Effect;
}

export class StoreGuard {
  wasOpened = false;
  refusedBootstrap = false;

  constructor(
    private readonly engine: Engine,
    private readonly refusal: () => Effect<never>,
  ) {}

  /** The same services, with the state store, if it is among them, refusing writes. */
  readOnly(services: Context): Context {
    const { Effect, Context, State } = this.engine;
    const open = services.mapUnsafe.get(State.State.key) as Effect<object> | undefined;
    if (open === undefined) return services;
    const guarded = Effect.map(this.withoutBootstrap(open), (store) => {
      this.wasOpened = true;
      const get = (_: object, name: PropertyKey): unknown => {
        const member: unknown = Reflect.get(store, name);
        if (typeof member !== "function") return member;
        return READS.has(name) ? member.bind(store) : this.refusal;
      };
      return new Proxy({}, { get });
    });
    return Context.makeUnsafe(new Map(services.mapUnsafe).set(State.State.key, guarded));
  }

  /**
   * Outside CI, Alchemy deploys a missing remote store, or finishes one, without asking. It
   * announces that first, and the announcement is the one place to stop it.
   */
  withoutBootstrap<A>(work: Effect<A>): Effect<A> {
    const { Effect, Context } = this.engine;
    const { key } = this.engine.Interaction.Interaction;
    const refuse = (): Effect<never> =>
      Effect.suspend(() => {
        this.refusedBootstrap = true;
        return this.refusal();
      });
    return Effect.gen(function* () {
      const usual = (yield* Effect.context()).mapUnsafe.get(key) as Interaction | undefined;
      if (usual === undefined) return yield* work;
      const wary: Interaction = {
        ...usual,
        output: {
          ...usual.output,
          info: (message) =>
            String(message).endsWith("; deploying it.") ? refuse() : usual.output.info(message),
        },
        task: (options, ...rest) =>
          /^(Resuming|Updating|Deploying) .*State Store/i.test(options.label ?? "")
            ? refuse()
            : usual.task(options, ...rest),
      };
      return yield* Effect.provide(work, Context.makeUnsafe(new Map([[key, wary]])));
    });
  }
}
