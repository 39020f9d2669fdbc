/** What loading a suite finds besides its environment. Discovery hands it to the runner. */

import type { Problem } from "../../core/wire";

/** About a suite that loads all the same. They are shown once a run. */
export const warnings: Problem[] = [];

/** Files to keep secret, beside those that the services' images name. */
export const secretFiles = new Set<string>();
