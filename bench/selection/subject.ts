/** An application that the benchmark changes. */

import type { Kind } from "./changes";

export interface Targets {
  /** The most that the median change may select: of one kind, or else of all. */
  selection: { kind?: string; most: number }[];
  /** The least share of the changes that must break a test. */
  breaking?: number;
}

export interface Subject {
  name: string;
  /** How many changes make the whole benchmark. */
  changes: number;
  /** The folders that its Dockerfiles copy from. */
  contexts: string[];
  /** Beside those that hold for every application. */
  targets?: Targets;
  /** Writes the project, suite included, to a folder that doesn't exist yet. */
  assemble(into: string): void;
  /** `dir` is for what it must keep from one run to the next. */
  kinds(project: string, dir: string): Kind[] | Promise<Kind[]>;
}
