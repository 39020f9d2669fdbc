/**
 * Which state each project starts from.
 *
 * A project that others depend on is a *setup*. Its jobs run one after another in a *line*, each from
 * the state that the last has left. Two states can't be merged, so if any project depends on setups
 * of which neither comes before the other, all setups that are connected to them share one line.
 */

import type { Project } from "./internals";

export class SetupLines {
  readonly #needs = new Map<string, Set<string>>();
  readonly #lines = new Map<string, string>();

  constructor(projects: readonly Project[]) {
    // A teardown undoes its setup, so it starts from that.
    const direct = (name: string): string[] =>
      projects.flatMap((it) => [
        ...(it.name === name ? it.dependencies : []),
        ...(it.teardown === name ? [it.name] : []),
      ]);
    for (const { name } of projects) {
      const all = new Set(direct(name));
      for (const setup of all) for (const further of direct(setup)) all.add(further);
      this.#needs.set(name, all);
      for (const setup of all) this.#lines.set(setup, setup);
    }
    const isBefore = (one: string, other: string): boolean => this.#needs.get(other)?.has(one) ?? false;
    const sets = [...this.#needs.values()].map((set) => [...set]);
    const isChain = (set: string[]): boolean =>
      set.every((a) => set.every((b) => a === b || isBefore(a, b) || isBefore(b, a)));
    for (const unordered of sets.filter((set) => !isChain(set))) {
      const connected = new Set(unordered);
      for (const setup of connected)
        for (const set of sets) if (set.includes(setup)) for (const other of set) connected.add(other);
      for (const setup of connected) this.#lines.set(setup, [...connected].sort()[0] ?? setup);
    }
  }

  /** Nothing for a project that is no setup. */
  lineOf(project: string): string | undefined {
    return this.#lines.get(project);
  }

  /** The lines of the setups that it depends on, the last to run first. */
  linesBefore(project: string): string[] {
    const depth = (setup: string): number => this.#needs.get(setup)?.size ?? 0;
    const setups = [...(this.#needs.get(project) ?? [])].sort((a, b) => depth(b) - depth(a));
    return setups.flatMap((setup) => this.#lines.get(setup) ?? []);
  }
}
