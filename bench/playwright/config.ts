/** The settings that all specs here run with. */

import type { PlaywrightTestConfig } from "@playwright/test";
import { CHROMIUM, SCRATCH } from "./images";
import { readJob } from "./job";

/** `resolve` is a rule that leads a service's name to loopback. */
export function sharedConfig(resolve?: string): PlaywrightTestConfig {
  return {
    tsconfig: "../tsconfig.json",
    outputDir: `${SCRATCH}/output`,
    fullyParallel: true,
    workers: readJob().jobs,
    reporter: "list",
    timeout: 300_000,
    expect: { timeout: 30_000 },
    use: {
      actionTimeout: 30_000,
      launchOptions: {
        executablePath: CHROMIUM,
        args: [
          ...(resolve ? [`--host-resolver-rules=MAP ${resolve}`] : []),
          // What saves forkspec's Chromium work. This one keeps its zygote, since it opens many pages.
          "--disable-site-isolation-trials",
          "--disable-gpu",
          "--in-process-gpu",
          "--enable-features=NetworkServiceInProcess2",
          "--no-proxy-server",
        ],
      },
    },
  };
}
