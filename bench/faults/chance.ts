/** Numbers from 0 up to 1 that depend only on a seed and a name. */

import { createHash } from "node:crypto";

export function chance(seed: number, name: string): number {
  return createHash("sha256").update(`${seed} ${name}`).digest().readUInt32BE() / 2 ** 32;
}

export function pick<T>(items: readonly T[], seed: number, name: string): T {
  return items[Math.floor(chance(seed, name) * items.length)] as T;
}
