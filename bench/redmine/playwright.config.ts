import { defineConfig } from "@playwright/test";
import { CHROMIUM, portOf, SCRATCH, STORED_LOGIN } from "./places";

const worker = Number(process.env.TEST_PARALLEL_INDEX ?? 0);

export default defineConfig({
  tsconfig: "tsconfig.json",
  outputDir: `${SCRATCH}/output`,
  fullyParallel: true,
  reporter: "list",
  timeout: 300_000,
  expect: { timeout: 30_000 },
  use: {
    actionTimeout: 30_000,
    launchOptions: {
      executablePath: CHROMIUM,
      args: [
        `--host-resolver-rules=MAP redmine:3000 127.0.0.1:${portOf(worker)}`,
        // What saves forkspec's Chromium work. This one keeps its zygote, since it opens many pages.
        "--disable-site-isolation-trials",
        "--disable-gpu",
        "--in-process-gpu",
        "--enable-features=NetworkServiceInProcess2",
        "--no-proxy-server",
      ],
    },
  },
  projects: [
    { name: "login", testMatch: "login.setup.ts" },
    {
      name: "leaves",
      testMatch: "leaves.spec.ts",
      dependencies: ["login"],
      use: { storageState: STORED_LOGIN },
    },
  ],
});
