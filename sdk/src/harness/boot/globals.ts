/** Notices that the suite has changed something that all code shares, and so any setup may use. */

/** With their prototypes. Reading the other globals would load the modules behind them. */
const OWNERS =
  `Array ArrayBuffer BigInt Blob Boolean Buffer Date Error File FormData Function Headers Intl JSON
  Map Math Number Object Promise RegExp Request Response Set String TextDecoder TextEncoder URL
  URLSearchParams Uint8Array AbortController AbortSignal console crypto performance`.split(/\s+/);
const FUNCTIONS = `RangeError TypeError atob btoa decodeURI decodeURIComponent encodeURI encodeURIComponent
  isFinite isNaN parseFloat parseInt structuredClone fetch setTimeout`.split(/\s+/);
const OF_BUN = ["file", "Glob", "hash", "password", "randomUUIDv7", "CryptoHasher", "sleep"];
/** The harness sets these as it reads stacks. */
const UNSTEADY = /^Error\.(stackTraceLimit|prepareStackTrace)$/;

export type Globals = Map<string, unknown>;

export function readGlobals(): Globals {
  const found: Globals = new Map();
  const add = (name: string, owner: object | undefined, keys = Reflect.ownKeys(owner ?? {})): void => {
    for (const key of keys) {
      const own = Reflect.getOwnPropertyDescriptor(owner ?? {}, key);
      found.set(`${name}${String(key)}`, own?.get ?? own?.value);
    }
  };
  for (const name of Reflect.ownKeys(globalThis)) found.set(String(name), "present");
  add("", globalThis, [...OWNERS, ...FUNCTIONS]);
  for (const [name, value] of Object.entries(process.env)) found.set(`process.env.${name}`, value);
  found.set("process.cwd()", process.cwd());
  add("Bun.", Bun, OF_BUN);
  for (const name of OWNERS) {
    const owner = Reflect.get(globalThis, name) ?? {};
    add(`${name}.`, owner);
    add(`${name}.prototype.`, owner.prototype);
  }
  return found;
}

/** The name of one that was added, removed or replaced. */
export function changedGlobal(first: Globals): string | undefined {
  const now = readGlobals();
  const hasChanged = (name: string): boolean => !Object.is(first.get(name), now.get(name));
  return [...first.keys(), ...now.keys()].find((name) => hasChanged(name) && !UNSTEADY.test(name));
}
