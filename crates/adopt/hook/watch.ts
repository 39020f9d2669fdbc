// Records what each provider tells the planner, and replaces its writes with a refusal.
import type {
  Collection,
  Context,
  DiffCall,
  DiffInput,
  Effect,
  Engine,
  Fields,
  Provider,
  ReadCall,
  ReadInput,
} from "./engine.ts";

export type DiffAnswer = "noop" | "update" | "replace" | "none" | "failed";

export interface Reading {
  readonly answer: "found" | "unowned" | "absent" | "failed" | "not-read";
  readonly live?: Fields;
}

export const NOT_READ: Reading = { answer: "not-read" };

/** The planner's question to a provider's diff, and the means to ask it other ones. */
export interface Question {
  readonly input: DiffInput;
  readonly answer: DiffAnswer;
  diff(changes: Partial<DiffInput>): Effect<DiffAnswer>;
  read(changes: Partial<ReadInput>): Effect<Reading>;
}

export class Watch {
  /** The planner's search for an object that has no finished state, by fqn. */
  readonly searches = new Map<string, Reading>();
  /** The planner's last diff, by fqn. */
  readonly questions = new Map<string, Question>();
  refused = false;

  private recording = true;
  private readonly diffed = new Set<string>();
  private readonly watched = new WeakSet<object>();

  constructor(private readonly engine: Engine) {}

  readonly refusal = (): Effect<never> =>
    this.engine.Effect.suspend(() => {
      this.refused = true;
      return this.engine.Effect.die(new Error("forkspec adopt refuses every write"));
    });

  stopRecording(): void {
    this.recording = false;
  }

  covers(provider: Provider): boolean {
    return this.watched.has(provider);
  }

  services(context: Context): void {
    const { isProviderService, isProviderCollectionService } = this.engine.Provider;
    for (const service of context.mapUnsafe.values()) {
      if (isProviderCollectionService(service)) this.collection(service);
      else if (isProviderService(service)) this.provider(service);
    }
  }

  private collection(collection: Collection): void {
    for (const provider of Object.values(collection.providers)) {
      if (provider) this.provider(provider);
    }
  }

  /** In place, so that whoever took hold of the provider earlier is refused as well. */
  private provider(provider: Provider): Provider {
    if (this.watched.has(provider)) return provider;
    this.watched.add(provider);
    const { Effect } = this.engine;
    const read = provider.read?.bind(provider);
    // To the planner, no diff and a diff with no answer are the same. Not so with `read`.
    const diff = provider.diff?.bind(provider) ?? (() => Effect.succeed(undefined));
    if (read) provider.read = (input) => this.search(read, input);
    provider.diff = (input) => this.question(diff, read, input);
    provider.reconcile = this.refusal;
    provider.delete = this.refusal;
    if (provider.precreate) provider.precreate = this.refusal;
    const modes = provider.modes ?? {};
    for (const [mode, variant] of Object.entries(modes)) {
      modes[mode] = Effect.map(variant, (built) => this.provider(built));
    }
    return provider;
  }

  /** A failure is recorded and hidden from the planner: another row may hold a certain write. */
  private search(read: ReadCall, input: ReadInput): Effect<Fields | undefined> {
    const { Effect } = this.engine;
    return Effect.suspend(() => {
      const byPlanner = this.recording && input.output === undefined && !this.diffed.has(input.fqn);
      if (!byPlanner) return read(input);
      return Effect.map(this.reading(read, input), (reading) => {
        this.searches.set(input.fqn, reading);
        return reading.live;
      });
    });
  }

  private question(diff: DiffCall, read: ReadCall | undefined, input: DiffInput): ReturnType<DiffCall> {
    const { Effect } = this.engine;
    const watch = this;
    return Effect.gen(function* () {
      if (!watch.recording) return yield* diff(input);
      watch.diffed.add(input.fqn);
      // The services that the planner gives a provider for this one resource. Its scope will have
      // closed by the time they are used again, so each later call gets a new one.
      const services = yield* Effect.context();
      const again = <A>(call: Effect<A>): Effect<A> => Effect.provide(Effect.scoped(call), services);
      const { answer, result } = yield* watch.diffing(diff, input);
      const { id, fqn, instanceId, olds, output } = input;
      // The planner may ask twice, and one failure is enough.
      if (watch.questions.get(fqn)?.answer === "failed") return result;
      watch.questions.set(fqn, {
        input,
        answer,
        diff: (changes) =>
          Effect.map(again(watch.diffing(diff, { ...input, ...changes })), (it) => it.answer),
        read: (changes) =>
          read
            ? again(watch.reading(read, { id, fqn, instanceId, olds, output, ...changes }))
            : Effect.succeed(NOT_READ),
      });
      return result;
    });
  }

  private reading(read: ReadCall, input: ReadInput): Effect<Reading> {
    const { Effect, AdoptPolicy } = this.engine;
    const reading = (live: Fields | undefined): Reading =>
      live === undefined
        ? { answer: "absent" }
        : { answer: AdoptPolicy.Unowned.is(live) ? "unowned" : "found", live };
    const asked = Effect.suspend(() => Effect.map(read(input), reading));
    return Effect.catchCause(asked, () => Effect.succeed<Reading>({ answer: "failed" }));
  }

  /** A failed diff gives the planner `noop`, so that the rows below it don't look like writes. */
  private diffing(diff: DiffCall, input: DiffInput): Effect<Answered> {
    const { Effect } = this.engine;
    const failed: Answered = { answer: "failed", result: { action: "noop" } };
    const asked = Effect.suspend(() => Effect.map(diff(input), answered));
    return Effect.catchCause(asked, () => Effect.succeed(failed));
  }
}

interface Answered {
  readonly answer: DiffAnswer;
  readonly result: { readonly action?: string } | undefined;
}

function answered(result: Answered["result"]): Answered {
  if (result == null) return { answer: "none", result };
  const { action } = result;
  const known = action === "noop" || action === "update" || action === "replace";
  return { answer: known ? action : "failed", result };
}
