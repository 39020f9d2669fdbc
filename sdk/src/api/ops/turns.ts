/** For ops that must not overlap: the runner serves requests side by side. */

import type { TimelineEntry } from "../../core/timeline/entry";
import type { Job } from "../../core/timeline/job";

export class Turns {
  #latest: { job: Job | undefined; over: Promise<unknown> } | undefined;

  /** `work` begins at once if no other is under way. */
  take(entry: TimelineEntry, work: () => Promise<void>): Promise<void> {
    // The call of a job that has ended may never be answered.
    const turn = this.#latest && !this.#latest.job?.ended ? this.#latest.over.then(work) : work();
    const latest = {
      job: entry.scope?.job,
      over: turn
        .catch(() => {})
        .then(() => {
          if (this.#latest === latest) this.#latest = undefined;
        }),
    };
    this.#latest = latest;
    return turn;
  }
}
