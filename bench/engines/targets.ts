/** What forkspec aims for. */

export interface Target {
  measure: string;
  part: string;
  /** The name of a figure of that part. */
  of: string;
  /** The figure that divides it. Without one, the largest value is judged. */
  against?: string;
  atLeast?: number;
  atMost?: number;
  /** Shown only if its part ran. */
  optional?: boolean;
}

export const TARGETS: readonly Target[] = [
  {
    measure: "Redmine tree: `replay` against `criu`",
    part: "tree",
    of: "`replay`",
    against: "`criu`, with its boot",
    atLeast: 5,
  },
  {
    measure: "Redmine tree: Playwright Test against `criu`",
    part: "tree",
    of: "Playwright Test, with its servers' start",
    against: "`criu`, with its boot",
    atLeast: 1.5,
  },
  {
    measure: "Redmine tree: `criu` against the floor",
    part: "tree",
    of: "`criu`, with its boot",
    against: "The floor",
    atMost: 1.5,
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
    atMost: 2,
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
    atLeast: 3,
    optional: true,
  },
  {
    measure: "Redmine tree: this forkspec against an older one",
    part: "against",
    of: "The newer forkspec",
    against: "The older forkspec",
    atMost: 1.05,
    optional: true,
  },
];
