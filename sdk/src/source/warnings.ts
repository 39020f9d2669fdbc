/** What the SDK has to say about a suite that loads all the same. */

import type { Problem } from "../wire";

/** Discovery hands them to the runner, which shows them once a run. */
export const warnings: Problem[] = [];
