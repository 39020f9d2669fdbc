/** What forkspec aims for. */

import type { PartName } from "./bench";

/** Stands for the same figure from the binary of `--against`. */
export const OLDER = Symbol("older");

export interface Target {
  measure: string;
  part: PartName;
  /** The name of a figure of that part. */
  of: string;
  /** The figure that divides it. Without one, the largest value is judged. */
  against?: string | typeof OLDER;
  atLeast?: number;
  atMost?: number;
}

export const TARGETS: readonly Target[] = [
  {
    measure: "Redmine tree: `replay` against `criu`",
    part: "tree",
    of: "`replay`",
    against: "`criu`, with its boot",
    atLeast: 6,
  },
  {
    measure: "Redmine tree: Playwright Test against `criu`",
    part: "tree",
    of: "Playwright Test, with its servers' start",
    against: "`criu`, with its boot",
    atLeast: 2.5,
  },
  {
    measure: "Redmine tree: `criu`, from a stored boot, against the floor",
    part: "tree",
    of: "`criu`, from a stored boot",
    against: "The floor",
    atMost: 1.5,
  },
  {
    measure: "Redmine tree: reading traffic against not",
    part: "tree",
    of: "`criu`, with its boot",
    against: "`criu`, reading no traffic",
    atMost: 1.05,
  },
  {
    measure: "Redmine tree: with `clock.start` against without",
    part: "tree",
    of: "`criu`, under `clock.start`",
    against: "`criu`, with its boot",
    atMost: 1.15,
  },
  {
    measure: "A move of the clock against a dump and a restore",
    part: "fork",
    of: "A move of the clock",
    against: "The dump and a restore before it",
    atMost: 1,
  },
  {
    measure: "A fork against Redmine's boot",
    part: "fork",
    of: "A fork, until its test can start",
    against: "Redmine's boot",
    atMost: 0.1,
  },
  {
    measure: "A fork against bare `criu restore`",
    part: "fork",
    of: "A fork of the same images",
    against: "Bare `criu restore`",
    atMost: 1.2,
  },
  {
    measure: "A leaf's fork: 1 GB of heap against 100 MB",
    part: "heap",
    of: "1000 MB: a leaf's fork",
    against: "100 MB: a leaf's fork",
    atMost: 1.5,
  },
  {
    measure: "The first fork: 1 GB of heap against 100 MB",
    part: "heap",
    of: "1000 MB: the first, which loads the shared memory",
    against: "100 MB: the first, which loads the shared memory",
    atMost: 4,
  },
  {
    measure: "An edit at depth 11 under `--watch`, against replaying its path",
    part: "edit",
    of: "`--watch`, from save to result",
    against: "`--engine replay --filter`",
    atMost: 0.1,
  },
  {
    measure: "The same with `--filter --reuse`",
    part: "edit",
    of: "`--filter --reuse`",
    against: "`--engine replay --filter`",
    atMost: 0.1,
  },
  { measure: "880 tests against 88: time", part: "scale", of: "880 tests", against: "88 tests", atMost: 11 },
  {
    measure: "880 tests against 88: peak memory",
    part: "scale",
    of: "880 tests: peak memory, MB",
    against: "88 tests: peak memory, MB",
    atMost: 2,
  },
  {
    measure: "The runner's peak memory on the Redmine tree",
    part: "tree",
    of: "`criu`: the runner's peak memory, MB",
    atMost: 150,
  },
  {
    measure: "The runner's peak memory on 880 tests",
    part: "scale",
    of: "880 tests: the runner's peak memory, MB",
    atMost: 150,
  },
  {
    measure: "Miniflux tree: `replay` against `criu`",
    part: "light",
    of: "`replay`",
    against: "`criu`, with its boot",
    atLeast: 4,
  },
  {
    measure: "A server's edit: the first answer against hot reload",
    part: "vite",
    of: "`--watch`, to the first answer",
    against: "Hot reload and Playwright Test",
    atMost: 1,
  },
  {
    measure: "The same, with `--first-answer`",
    part: "vite",
    of: "`--first-answer`, to the first answer",
    against: "Hot reload and Playwright Test",
    atMost: 1,
  },
  {
    measure: "Flat specs: `forkspec run` against a database reset",
    part: "run",
    of: "`forkspec run`, with its boot",
    against: "A database reset, with its servers' start",
    atMost: 1.1,
  },
  {
    measure: "Flat specs: a restart for each test against `forkspec run`",
    part: "run",
    of: "A restart for each test",
    against: "`forkspec run`, with its boot",
    atLeast: 3,
  },
  {
    measure: "Redmine tree: time against the older binary's",
    part: "tree",
    of: "`criu`, with its boot",
    against: OLDER,
    atMost: 1.05,
  },
  {
    measure: "Redmine tree: peak memory against the older binary's",
    part: "tree",
    of: "`criu`: peak memory, MB",
    against: OLDER,
    atMost: 1,
  },
  {
    measure: "A fork against the older binary's",
    part: "fork",
    of: "A fork, until its test can start",
    against: OLDER,
    atMost: 1 / 2,
  },
  { measure: "A dump against the older binary's", part: "fork", of: "A dump", against: OLDER, atMost: 1 / 3 },
  {
    measure: "A server's edit: the exact result against the older binary's",
    part: "vite",
    of: "`--watch`, to the exact result",
    against: OLDER,
    atMost: 1 / 3,
  },
];
