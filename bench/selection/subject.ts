/** An application that the benchmark changes. */

import type { Kind } from "./changes";

export interface Subject {
  name: string;
  /** How many changes make the whole benchmark. */
  changes: number;
  /** The folders that its Dockerfiles copy from. */
  contexts: string[];
  /** Writes the project, suite included, to a folder that doesn't exist yet. */
  assemble(into: string): void;
  kinds(project: string): Kind[];
}
