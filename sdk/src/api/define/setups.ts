/** Tells the components' setups and helpers from those that the suite wrote. */

import { type AnyFunction, isObject } from "../../core/objects";
import type { ServiceContext } from "../types/context";
import type { Service } from "../types/environment";

const closures = new WeakMap<object, object>();

/** Names the first function of the suite's own that has run, such as `the setup of service "app"`. */
export let ownCodeRun: string | undefined;

/**
 * Vouches for a component's `setup` or `helpers`: it leaves nothing in the harness that a fresh one
 * would lack, and `uses` holds all that it closes over, as JSON values and the user's functions.
 */
export function builtIn<F extends AnyFunction>(code: F, uses: object): F {
  closures.set(code, uses);
  return code;
}

type Sql = (query: TemplateStringsArray) => unknown;

const connecting = new WeakSet<object>();

/** Marks a component's `setup` whose service has a `sql` helper that should be connected at the boot. */
export function connectsEarly<F extends AnyFunction>(setup: F): F {
  connecting.add(setup);
  return setup;
}

/**
 * Connecting before the boot's snapshot spares every fork the wait. It comes after the services' setups,
 * since a service that the harness is connected to can't be snapshotted by itself.
 */
export async function connectEarly(services: Record<string, Service>, svc: object): Promise<void> {
  const marked = Object.entries(services).filter(([, { setup }]) => setup && connecting.has(setup));
  const helpers = svc as Record<string, { sql?: Sql } | undefined>;
  const ping = (sql?: Sql): unknown => sql && sql`select 1`;
  await Promise.all(marked.map(([key]) => ping(helpers[key]?.sql)));
}

/** What components' `helpers` have given, and the functions in it. These record their own calls. */
export const selfRecording = new WeakSet<object>();

/** As `builtIn`, for a component's `helpers`. */
export function builtInHelpers<Helpers extends object>(
  make: (ctx: ServiceContext) => Helpers,
  uses: object,
): (ctx: ServiceContext) => Helpers {
  return builtIn((ctx: ServiceContext) => {
    const helpers = make(ctx);
    selfRecording.add(helpers);
    for (const { value } of Object.values(Object.getOwnPropertyDescriptors(helpers)))
      if (typeof value === "function") selfRecording.add(value);
    return helpers;
  }, uses);
}

function holdsOwnCode(value: unknown): boolean {
  if (typeof value === "function") return !closures.has(value) || holdsOwnCode(closures.get(value));
  return isObject(value) && Object.values(value).some(holdsOwnCode);
}

export function noteRunning(what: string, code: unknown): void {
  if (holdsOwnCode(code)) ownCodeRun ??= what;
}

/** Of the text of every setup, and the options of every component. A stored boot is keyed on it. */
export function setupDigest(setup: unknown, services: Record<string, Service>): string {
  const parts = Object.entries(services).map(([key, service]) => [
    key,
    service.setup,
    service.helpers && closures.get(service.helpers),
  ]);
  const spell = (_: string, part: unknown): unknown =>
    typeof part === "function" ? [Function.prototype.toString.call(part), closures.get(part)] : part;
  return Bun.SHA256.hash(JSON.stringify([setup, parts], spell), "hex");
}

/** The same for each service by itself, if its setup is only a component's. */
export function builtInSetups(services: Record<string, Service>): Record<string, string> {
  const all = Object.entries(services).filter(([, { setup }]) => setup && !holdsOwnCode(setup));
  return Object.fromEntries(all.map(([key, service]) => [key, setupDigest(null, { [key]: service })]));
}
