/** One event of a test's timeline, from its beginning to its end. */

import { inspect } from "node:util";
import { type Origin, setNote } from "../provenance/link";
import { withoutHelpers } from "../rewrite/helpers";
import { callerFrames, frameLocation, type StackFrame } from "../source/frames";
import { type Detail, EVENT_LIMIT } from "../wire";
import { mustAwait } from "./awaiting";
import { currentScope, isRunningTest, type JobScope, runInScope } from "./job";
import { shorten } from "./payload";

/** How many failures are recorded past `EVENT_LIMIT`. */
const FAILURE_RESERVE = 100;

export type DetailOf<Kind extends Detail["kind"]> = Extract<Detail, { kind: Kind }>;

export class TimelineEntry<D extends Detail = Detail> implements Origin {
  readonly scope: JobScope | null = currentScope();
  /** For an assertion, the op that produced its value. */
  source: Origin | null = null;
  readonly #startedAt = performance.now();
  #seq: number | null = null;
  #durationMs: number | null = null;
  #error: string | null = null;
  #held = false;

  constructor(
    readonly detail: D,
    readonly frames: StackFrame[] = callerFrames(),
  ) {
    this.scope?.attempt?.entries.push(this);
    this.#held = Boolean(this.scope?.attempt);
    if (detail.kind === "fake") this.scope?.job.fakeCalls.add(this);
  }

  get seq(): number | null {
    return this.scope && isRunningTest(this.scope.job) ? this.#seq : null;
  }

  get isRecorded(): boolean {
    return Boolean(this.scope?.job.send) && (this.#seq !== null || this.#held);
  }

  end(error: string | null = null): void {
    this.#durationMs = performance.now() - this.#startedAt;
    this.#error = error;
    this.scope?.job.fakeCalls.delete(this);
    this.publish();
  }

  /** Runs `body` so that its ops are this event's children. */
  enclose<T>(body: () => T): T {
    return runInScope(this.scope && { ...this.scope, parent: this }, body);
  }

  /** Lets an event of a poll's last attempt into the timeline. */
  release(): void {
    this.#held = false;
    this.publish();
  }

  /** Sends the event as it is now. It replaces what was sent before. */
  publish(): void {
    const job = this.scope?.job;
    if (!job?.send || job.ended || this.#held) return;
    const detail: Detail = this.detail;
    if (this.#seq === null) {
      const failed = this.#error !== null || (detail.kind === "assertion" && !detail.passed);
      if (job.published >= EVENT_LIMIT + (failed ? FAILURE_RESERVE : 0)) return;
      this.#seq = ++job.published;
    }
    job.send({
      seq: this.#seq,
      parentSeq: this.scope?.parent?.seq ?? null,
      startMs: round(this.#startedAt - job.startedAt),
      durationMs: this.#durationMs === null ? null : round(this.#durationMs),
      location: frameLocation(this.frames[0]),
      error: this.#error,
      ...(detail.kind === "assertion" ? { ...detail, sourceSeq: this.source?.seq ?? null } : detail),
    });
  }
}

function round(milliseconds: number): number {
  return Math.round(milliseconds * 1000) / 1000;
}

/** Runs `work` as an op. It fills in `entry.detail` as it learns more. */
export function op<Kind extends Detail["kind"], T>(
  what: string,
  detail: DetailOf<Kind> & { kind: Kind },
  work: (entry: TimelineEntry<DetailOf<Kind>>) => Promise<T>,
): Promise<T> {
  setNote(undefined);
  const entry = new TimelineEntry<DetailOf<Kind>>(detail);
  entry.publish();
  const run = async (): Promise<T> => {
    try {
      const result = await work(entry);
      entry.end();
      return result;
    } catch (error) {
      entry.end(shorten(errorMessage(error)));
      throw error;
    }
  };
  return mustAwait(what, run(), entry);
}

export function errorMessage(error: unknown): string {
  const message = (error as { message?: unknown } | null | undefined)?.message;
  if (typeof message === "string" && message !== "") return withoutHelpers(message);
  return typeof error === "string" ? error : inspect(error);
}
