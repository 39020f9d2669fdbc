/** The code that a boot runs in the harness, as text that a stored boot can be keyed on. */

import type { Service } from "../define/types";

export type Code = (...args: never[]) => unknown;

interface Definition {
  setup?: unknown;
  services: Record<string, Pick<Service, "setup" | "helpers">>;
}

const closures = new WeakMap<object, object>();

/**
 * Vouches for a component's `setup` or `helpers`: it leaves nothing in the harness that a fresh one
 * would lack, and `uses` holds all that it closes over, as JSON values and the user's functions.
 */
export function builtIn<F extends Code>(code: F, uses: object): F {
  closures.set(code, uses);
  return code;
}

/** The user's functions that `value` is or holds. */
export function userCode(value: unknown): Code[] {
  if (typeof value === "function")
    return closures.has(value) ? userCode(closures.get(value)) : [value as Code];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(userCode) : [];
}

export function sourceOf(code: unknown): string {
  return Function.prototype.toString.call(code);
}

function describe(value: unknown): string {
  return JSON.stringify(value ?? null, (_, part) =>
    typeof part === "function" ? [sourceOf(part), closures.get(part)] : part,
  );
}

/** The services whose `helpers` a setup seems to use. A boot that uses others stays attached. */
export function helpersOfSetups({ setup, services }: Definition): string[] {
  const found = new Set<string>();
  const search = (code: unknown, owner?: string): void => {
    const texts = typeof code === "function" ? [sourceOf(code), ...userCode(code).map(sourceOf)] : [];
    for (const [key, { helpers }] of Object.entries(services)) {
      const isNamed = (text: string): boolean =>
        text.includes("svc") && (key === owner || text.includes(key));
      if (found.has(key) || !texts.some(isNamed)) continue;
      found.add(key);
      search(helpers, key);
    }
  };
  search(setup);
  for (const [key, service] of Object.entries(services)) search(service.setup, key);
  return [...found].sort();
}

export function setupCode(definition: Definition): string {
  const { setup, services } = definition;
  const setups = Object.entries(services).map(([key, service]) => [key, service.setup]);
  const helpers = helpersOfSetups(definition).map((key) => [key, services[key]?.helpers]);
  return Bun.SHA256.hash(describe([setup, setups, helpers]), "hex");
}
