/** Gathers a job's failures of `expect.soft`, and tells the runner of each at once. */

import { sendAfterFacts } from "../core/timeline/for-masking";
import type { Job } from "../core/timeline/job";
import type { JobFailure, Location } from "../core/wire";
import { errorFailure } from "./failure";

const LIMIT = 100;

/** The list grows as the job runs. A setup has no report for them, so there each is thrown. */
export function collectSoftFailures(job: Job, place: Location | null): JobFailure[] {
  const failures: JobFailure[] = [];
  if (!job.send) return failures;
  job.failSoftly = (error) => {
    if (failures.length >= LIMIT) {
      error.message += `\nthe test ends here, after ${LIMIT} soft failures`;
      throw error;
    }
    const own = errorFailure(error);
    const failure = { ...own, location: own.location ?? place };
    failures.push(failure);
    sendAfterFacts({ type: "softFailure", failure });
  };
  return failures;
}
