import { defineConfig } from "@playwright/test";
import { sharedConfig } from "../config";
import { job, portOf, STORED_LOGIN } from "./places";

const port = portOf(Number(process.env.TEST_PARALLEL_INDEX ?? 0));

export default defineConfig({
  ...sharedConfig(job.isolation === "forks" ? undefined : `redmine:3000 127.0.0.1:${port}`),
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
