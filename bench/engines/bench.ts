/** What every part of the benchmark is given, and what it gives back. */

import { join, resolve } from "node:path";
import type { Shape } from "./shape";

export const ROOT = resolve(import.meta.dir, "../..");
/** Projects, logs, records and results. */
export const OUT = join(ROOT, "target/bench");

/** The parts, and the contenders of each. */
export const CONTENDERS = {
  fork: ["boot", "fork", "move", "bare"],
  heap: ["100MB", "1GB"],
  edit: ["watch", "reuse", "replay"],
  vite: ["watch", "first", "reload"],
  scale: ["small", "large"],
  light: ["criu", "replay"],
  tree: ["criu", "no-traffic", "clock", "stored", "playwright", "replay"],
  run: ["forks", "reset", "restart"],
} as const;

export type PartName = keyof typeof CONTENDERS;
export type ContenderName<Name extends PartName = PartName> = (typeof CONTENDERS)[Name][number];

/** What forks are compared with. These don't run a second time for an older binary. */
export const YARDSTICKS: readonly ContenderName[] = [
  "boot",
  "bare",
  "replay",
  "reload",
  "playwright",
  "reset",
  "restart",
];

export interface Bench {
  binary: string;
  /** It is the binary of `--against`. */
  isOlder: boolean;
  /** Its `FORKSPEC_HOME`. */
  cache: string;
  /** The folder for its projects and logs. */
  out: string;
  jobs: number;
  /** Runs only some of the Redmine tree, to try the benchmark out. */
  filter: string | undefined;
  /** The shape that the Redmine tree must have. */
  shape: { file: string; rows: Shape } | undefined;
  roundsOf(contender: ContenderName): number;
}

/** Figures by name. A name that ends in `MB` is memory, one in `%` a share, and any other a time in milliseconds. */
export type Figures = Record<string, number>;

/** Measures once. `stem` is a path for its log and record, without an extension. */
export type Contender = (stem: string) => Promise<Figures>;

export interface Part<Name extends PartName = PartName> {
  contenders: Partial<Record<ContenderName<Name>, Contender>>;
  end?(): Promise<void>;
}

/** Does the untimed work, such as building images. */
export type Prepare<Name extends PartName = PartName> = (bench: Bench) => Promise<Part<Name>>;
