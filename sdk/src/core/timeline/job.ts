/** The test or setup that the running code belongs to. */

import { AsyncLocalStorage } from "node:async_hooks";
import type { StackFrame } from "../source/frames";
import type { Event } from "../wire";
import type { TimelineEntry } from "./entry";

/** Work that must end before its job does. */
export interface Obligation {
  complaint: string;
  help: string;
  frames: StackFrame[];
  entry?: TimelineEntry;
  /** For a promise: whether anything has awaited it. */
  chained?: boolean;
  /** The job may end without it after all. */
  excused?: boolean;
}

/** One try of a poll's probe. Its events are held back until it is known to be the last. */
export interface Attempt {
  entries: TimelineEntry[];
  obligations: Set<Obligation>;
  /** See effects.ts. */
  effects: (() => void)[];
  isKept: boolean;
  /** The attempt of an enclosing poll. */
  outer: Attempt | null;
  /** From `expect.soft`. With any, the probe is tried again. */
  softErrors: Error[];
}

export interface JobScope {
  job: Job;
  /** The step or poll that the code runs in. */
  parent: TimelineEntry | null;
  attempt: Attempt | null;
  /** In a fake's handler, whose work may outlast the test. */
  detached?: boolean;
}

const scopes = new AsyncLocalStorage<JobScope>();
let runningTest: Job | null = null;

export class Job {
  readonly startedAt: number = performance.now();
  readonly obligations = new Set<Obligation>();
  /** Response bodies that are still being recorded. Calling one records what has arrived. */
  readonly recordings = new Set<() => void>();
  /** Responses whose bodies may still be on their connections. */
  readonly unread = new Set<Response>();
  /** Calls to fakes that have not been answered yet. */
  readonly fakeCalls = new Set<TimelineEntry>();
  /** How many events have a number. */
  published = 0;
  ended = false;
  failed = false;
  /** Fails the job at its end, and lets it go on until then. */
  failSoftly: ((error: Error) => void) | null = null;

  /** Only a test has a timeline: for a setup, `send` is null. */
  constructor(readonly send: ((event: Event) => void) | null) {}

  run<T>(body: () => T): T {
    if (this.send) runningTest = this;
    return scopes.run({ job: this, parent: null, attempt: null }, body);
  }

  end(failed = false): void {
    this.failed = failed;
    for (const finish of this.recordings) finish();
    this.unread.clear();
    this.ended = true;
    if (runningTest === this) runningTest = null;
  }
}

/**
 * Null outside any job, and in what an ended job left running. A callback that lost its async
 * context belongs to the running test.
 */
export function currentScope(): JobScope | null {
  const scope = scopes.getStore() ?? (runningTest && { job: runningTest, parent: null, attempt: null });
  return scope && !scope.job.ended ? scope : null;
}

export function runInScope<T>(scope: JobScope | null, body: () => T): T {
  return scope ? scopes.run(scope, body) : body();
}

/** For what outlives the job that starts it. Its callbacks then belong to whichever test is running. */
export const outsideJobs: ReturnType<typeof AsyncLocalStorage.snapshot> = AsyncLocalStorage.snapshot();

export function isRunningTest(job: Job): boolean {
  return job === runningTest;
}

export function insideJobBody(): boolean {
  return scopes.getStore() !== undefined;
}

/** Fails the current job if it ends before the returned function is called. */
export function oblige(obligation: Obligation): () => void {
  const scope = currentScope();
  const owed = scope?.detached ? undefined : (scope?.attempt ?? scope?.job)?.obligations;
  owed?.add(obligation);
  return () => {
    owed?.delete(obligation);
    scope?.job.obligations.delete(obligation);
  };
}

/** Where an error's op began. The error's own stack is often only the runtime's. */
export const errorSources = new WeakMap<
  object,
  { what: string; frames: StackFrame[]; entry?: TimelineEntry }
>();
