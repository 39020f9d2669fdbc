/** The services get what discovery read from index.ts, and the tests what the harness read. */

import { existsSync, readFileSync } from "node:fs";
import type { Input } from "../../core/source/input";
import { SuiteError } from "../../core/source/problem";
import type { Environment, Location } from "../../core/wire";

/** `file` holds discovery's environment. No message repeats a value: it may be a secret. */
export function checkSameEnvironment(own: Environment, file: string, clockStart: Input): void {
  if (!existsSync(file)) return;
  const discovered: Environment = JSON.parse(readFileSync(file, "utf8"));
  if (!isSame(own.clockStart, discovered.clockStart ?? null)) {
    clockStart.fail(
      "is different each time that the suite is loaded, as new Date() and Date.now() are",
      `write a fixed time, such as "2026-01-15T09:00:00Z"; to start at the present, leave "clock" out`,
    );
  }
  const compare = (owner: string, a: object, b: object | undefined, location: Location | null): void => {
    const path = difference({ ...a, location: null }, { ...b, location: null }, "");
    if (path === undefined) return;
    throw new SuiteError(
      `${owner}: "${path}" is different each time that the suite is loaded`,
      "the services and the tests would see different values: use a fixed one, or pass one in with --env",
      location,
    );
  };
  const outline = ({ services, fakes, ...rest }: Environment): object => ({
    ...rest,
    services: JSON.stringify(services.map(({ name }) => name).sort()),
    fakes: JSON.stringify(fakes.map(({ key }) => key).sort()),
  });
  compare("the environment", outline(own), outline(discovered), null);
  for (const service of own.services) {
    const twin = discovered.services.find(({ name }) => name === service.name);
    compare(`service "${service.name}"`, service, twin, service.location);
  }
  for (const fake of own.fakes) {
    const twin = discovered.fakes.find(({ key }) => key === fake.key);
    compare(`fake "${fake.key}"`, fake, twin, fake.location);
  }
}

/** The path of the first difference that the trip through the runner's JSON doesn't explain. */
function difference(a: unknown, b: unknown, path: string): string | undefined {
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) {
    return isSame(a ?? null, b ?? null) ? undefined : path;
  }
  for (const key of new Set([...Object.keys(a), ...Object.keys(b)])) {
    const step = Array.isArray(a) ? `${path}[${key}]` : path ? `${path}.${key}` : key;
    const found = difference(Reflect.get(a, key), Reflect.get(b, key), step);
    if (found !== undefined) return found;
  }
  return undefined;
}

function isSame(a: unknown, b: unknown): boolean {
  if (typeof a === "string" && typeof b === "string") return a.toWellFormed() === b.toWellFormed();
  if (typeof a === "number" && typeof b === "number") return Math.abs(a - b) <= Math.abs(a) * 1e-14;
  return a === b;
}
