/** What every part of the benchmark is given, and what it gives back. */

import { join, resolve } from "node:path";
import type { Shape } from "./shape";

export const ROOT = resolve(import.meta.dir, "../..");
/** Projects, logs, records and results. */
export const OUT = join(ROOT, "target/bench");

export interface Bench {
  binary: string;
  /** The binary that the part `against` compares it with. */
  older: string | undefined;
  jobs: number;
  /** Runs only some of the Redmine tree, to try the benchmark out. */
  filter: string | undefined;
  /** The shape that the Redmine tree must have. */
  shape: { file: string; rows: Shape } | undefined;
}

/** Figures by name. A name that ends in `MB` is memory, and any other is a time in milliseconds. */
export type Figures = Record<string, number>;

/** Measures once. `stem` is a path for its log and record, without an extension. */
export type Contender = (stem: string) => Promise<Figures>;

export interface Part {
  contenders: Record<string, Contender>;
  end?(): Promise<void>;
}

/** Does the untimed work, such as building images. */
export type Prepare = (bench: Bench) => Promise<Part>;
