// The project's own Alchemy and Effect. The hook runs from a temporary folder, so it can't import
// them by name; and the supported versions' types differ, so it declares the parts that they share.
import { dirname } from "node:path";

export type Fields = Readonly<Record<string, unknown>>;

export interface Effect<A = unknown> {
  [Symbol.iterator](): Iterator<unknown, A, unknown>;
}

export interface Context {
  readonly mapUnsafe: ReadonlyMap<string, unknown>;
}

export interface Layer {
  build(...args: unknown[]): Effect<Context>;
}

export interface Stack extends Effect {
  readonly stackName: string;
  readonly providers?: Layer;
  readonly state?: Layer;
}

export interface ReadInput {
  readonly id: string;
  readonly fqn: string;
  readonly instanceId: string;
  readonly olds: Fields | undefined;
  readonly output: Fields | undefined;
}

export interface DiffInput extends ReadInput {
  readonly news: Fields | undefined;
}

export type ReadCall = (input: ReadInput) => Effect<Fields | undefined>;
export type DiffCall = (input: DiffInput) => Effect<{ readonly action?: string } | undefined>;

export interface Provider {
  read?: ReadCall;
  diff?: DiffCall;
  reconcile: unknown;
  delete: unknown;
  precreate?: unknown;
  modes?: Record<string, Effect<Provider>>;
}

export interface Collection {
  get(type: string): Provider | undefined;
  readonly providers: Readonly<Record<string, Provider | undefined>>;
}

export interface ResourceNode {
  readonly action: string;
  readonly resource: { readonly Type: string };
  readonly provider: Provider;
  readonly props?: Fields;
  readonly bindings: readonly { readonly action: string }[];
  readonly state?: { readonly status: string; readonly attr?: Fields };
}

export interface TaskNode {
  readonly action: string;
  readonly def: { readonly Type: string };
  readonly state?: unknown;
}

export interface NativePlan {
  readonly resources: Readonly<Record<string, ResourceNode>>;
  readonly deletions: Readonly<Record<string, ResourceNode>>;
  readonly actions: Readonly<Record<string, TaskNode>>;
  readonly actionDeletions: Readonly<Record<string, TaskNode>>;
}

export interface StackPlan {
  readonly stack: { readonly name: string; readonly stage: string };
  readonly native: NativePlan;
}

export interface Cause {
  readonly reasons: readonly { readonly error?: unknown; readonly defect?: unknown }[];
}

interface EffectModule {
  succeed<A>(value: A): Effect<A>;
  die(defect: unknown): Effect<never>;
  suspend<A>(make: () => Effect<A>): Effect<A>;
  map<A, B>(self: Effect<A>, change: (value: A) => B): Effect<B>;
  gen<A>(body: () => Generator<unknown, A, unknown>): Effect<A>;
  all<A>(effects: readonly Effect<A>[], options: { concurrency: number }): Effect<A[]>;
  catchCause<A, B>(self: Effect<A>, recover: (cause: Cause) => Effect<B>): Effect<A | B>;
  context(): Effect<Context>;
  provide<A>(self: Effect<A>, services: Context | Layer): Effect<A>;
  scoped<A>(self: Effect<A>): Effect<A>;
  runPromise<A>(self: Effect<A>): Promise<A>;
  isEffect(value: unknown): value is Effect;
}

export interface Engine {
  readonly Effect: EffectModule;
  readonly Context: { makeUnsafe(services: ReadonlyMap<string, unknown>): Context };
  readonly Redacted: {
    isRedacted(value: unknown): boolean;
    make(value: unknown): unknown;
    value(redacted: unknown): unknown;
  };
  readonly Planner: { plan(input: Fields): Effect<StackPlan> };
  readonly Runtime: { layer(): Layer };
  readonly AdoptPolicy: { Unowned: { is(attributes: unknown): boolean } };
  readonly Diff: { isResolved(value: unknown): boolean };
  readonly Output: { hasOutputs(value: unknown): boolean };
  readonly Provider: {
    isProviderService(value: unknown): value is Provider;
    isProviderCollectionService(value: unknown): value is Collection;
  };
  readonly State: { State: { readonly key: string } };
  readonly Interaction: { Interaction: { readonly key: string } };
}

export async function loadEngine(config: string): Promise<Engine> {
  const alchemy = dirname(Bun.resolveSync("alchemy", dirname(config)));
  const load = async (name: string, from: string): Promise<never> =>
    import(Bun.resolveSync(name, from)) as Promise<never>;
  const ofAlchemy = (name: string): Promise<never> => load(`alchemy/${name}`, dirname(config));
  return {
    Effect: await load("effect/Effect", alchemy),
    Context: await load("effect/Context", alchemy),
    Redacted: await load("effect/Redacted", alchemy),
    // Their homes in beta.87 and beta.79. The latter's index takes seconds to load every cloud.
    Planner: await ofAlchemy("Alchemist/Operations").catch(() => ofAlchemy("Alchemist/routes/stack")),
    Runtime: await ofAlchemy("Alchemist/Runtime"),
    AdoptPolicy: await ofAlchemy("AdoptPolicy"),
    Diff: await ofAlchemy("Diff"),
    Output: await ofAlchemy("Output"),
    Provider: await ofAlchemy("Provider"),
    State: await ofAlchemy("State"),
    Interaction: await ofAlchemy("Interaction"),
  };
}
