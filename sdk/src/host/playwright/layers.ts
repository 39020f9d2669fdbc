/** The snapshots that a worker's own setups have left, each on top of the last. */

import type { Api } from "../api";
import type { Suite } from "./internals";

interface Layer {
  snapshot: number;
  /** It lasts while the worker is in this suite, or without one for good. */
  suite: Suite | undefined;
  /** Whether a worker's fixture needs it. Nothing makes Playwright set that up again. */
  holdsFixture: boolean;
}

export class Layers {
  /** The state of the worker's project. */
  base = 0;
  #all: Layer[] = [];

  constructor(private readonly api: Api) {}

  get top(): number {
    return this.#all.at(-1)?.snapshot ?? this.base;
  }

  addHooks(snapshot: number, suite: Suite): void {
    this.#all.push({ snapshot, suite, holdsFixture: false });
  }

  addFixture(snapshot: number): void {
    this.#all.push({ snapshot, suite: this.#all.at(-1)?.suite, holdsFixture: true });
  }

  /** Whether the worker's fixtures would still hold in a test of these suites. */
  canMoveTo(suites: readonly Suite[]): boolean {
    return !this.#outside(suites).some((layer) => layer.holdsFixture);
  }

  async moveTo(suites: readonly Suite[]): Promise<void> {
    const left = this.#outside(suites);
    this.#all = this.#all.filter((layer) => !left.includes(layer));
    for (const { snapshot } of left) await this.api.ask("release", { snapshot });
  }

  #outside(suites: readonly Suite[]): Layer[] {
    return this.#all.filter(({ suite }) => suite && !suites.includes(suite));
  }
}
