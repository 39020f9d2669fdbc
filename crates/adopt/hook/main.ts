// Plans a stack with its providers watched and every write refused, and reports names and facts.
// The verdict is made in Rust. No value and no error's text may enter the outcome.
import { writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import type { Cause, Effect, Engine, Stack, StackPlan } from "./engine.ts";
import { loadEngine } from "./engine.ts";
import { type Row, rowsOf } from "./rows.ts";
import { StoreGuard } from "./store.ts";
import { Watch } from "./watch.ts";

interface Request {
  readonly config: string;
  readonly stage: string;
  readonly profile: string | null;
  readonly envFile: string | null;
  readonly outcomeFile: string;
}

/** Mirrors `HookOutcome` in src/alchemy/outcome.rs, which words each reason to stop. */
type Outcome =
  | { planned: { stack: string; stage: string; declared: number; refused: boolean; rows: Row[] } }
  | { stopped: string };

const STOP_BY_ERROR_TAG: ReadonlyMap<unknown, string> = new Map([
  ["OwnedBySomeoneElse", "not-adoptable"],
  ["ConfigError", "config"],
  ["AuthError", "credentials"],
  ["NeedsReauth", "credentials"],
  ["ProfileError", "credentials"],
  ["CredentialsRequired", "credentials"],
  ["CredentialsUnavailable", "credentials"],
  ["MissingProviderConfig", "credentials"],
  ["StateStoreError", "store"],
  ["MissingProviderError", "missing-provider"],
  ["ProtectedResource", "protected"],
]);

function stopFor(cause: Cause): string {
  const errors = cause.reasons.map((it) => (it.error ?? it.defect) as { _tag?: unknown } | null);
  return errors.map((error) => STOP_BY_ERROR_TAG.get(error?._tag)).find(Boolean) ?? "plan";
}

/** `adopt` lets an unowned object reach its diff, where it would otherwise fail the plan. */
function planOf({ Planner }: Engine, stack: Stack, request: Request): Effect<StackPlan> {
  const target = {
    entrypoint: request.config,
    stage: request.stage,
    profile: request.profile ?? undefined,
    envFile: request.envFile ?? undefined,
  };
  // beta.79 reads `target` and imports the same module; beta.87 reads `stack` and the fields beside it.
  return Planner.plan({ operation: "deploy", adopt: true, target, stack, ...target });
}

function watchedPlan(engine: Engine, stack: Stack, request: Request): Effect<Outcome> {
  const { Effect, Runtime } = engine;
  const watch = new Watch(engine);
  const store = new StoreGuard(engine, watch.refusal);
  // The stack builds these very layers, so its own program gets the watched services too.
  for (const layer of [stack.state, stack.providers]) {
    if (typeof layer?.build !== "function") return Effect.succeed({ stopped: "unwatched" });
    const build = layer.build.bind(layer);
    layer.build = (...args) =>
      Effect.map(store.withoutBootstrap(build(...args)), (services) => {
        watch.services(services);
        return store.readOnly(services);
      });
  }
  const planned = Effect.gen(function* (): Generator<unknown, Outcome, unknown> {
    const { native, stack: target } = yield* planOf(engine, stack, request);
    watch.stopRecording();
    const nodes = Object.values(native.resources);
    if (!store.wasOpened || !nodes.every((node) => watch.covers(node.provider))) {
      return { stopped: "unwatched" };
    }
    const rows = yield* rowsOf(engine, native, watch);
    const { name, stage } = target;
    return { planned: { stack: name, stage, declared: nodes.length, refused: false, rows } };
  });
  const whole = Effect.catchCause(Effect.provide(Effect.scoped(planned), Runtime.layer()), (cause) =>
    Effect.succeed<Outcome>({ stopped: stopFor(cause) }),
  );
  // Looked at last: a finalizer can write too, and a caller can swallow its refusal.
  return Effect.map(whole, (outcome): Outcome => {
    if (store.refusedBootstrap) return { stopped: "bootstrap" };
    if (!watch.refused) return outcome;
    return "planned" in outcome ? { planned: { ...outcome.planned, refused: true } } : { stopped: "refused" };
  });
}

async function verify(request: Request): Promise<Outcome> {
  const engine = await loadEngine(request.config).catch(() => undefined);
  if (engine === undefined) return { stopped: "engine" };
  const module = await import(pathToFileURL(request.config).href).catch(() => undefined);
  if (module === undefined) return { stopped: "import" };
  const stack = module.default as Stack;
  if (!engine.Effect.isEffect(stack) || typeof stack.stackName !== "string") {
    return { stopped: "not-a-stack" };
  }
  return engine.Effect.runPromise(watchedPlan(engine, stack, request));
}

const request: Request = JSON.parse(process.argv[2] ?? "");
writeFileSync(request.outcomeFile, JSON.stringify(await verify(request)));
// A provider may have left a socket or a timer open.
process.exit(0);
