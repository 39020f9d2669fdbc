/** The environment: Redmine and its database. */

import { defineEnvironment, type Image } from "forkspec";
import { postgres } from "forkspec/components";
import { warmUp } from "./warm-up";

const image: Image = { type: "dockerfile", path: "Dockerfile" };
const db = postgres({ image, database: "redmine" });

export const env = defineEnvironment({
  name: "redmine",
  services: {
    db,
    redmine: {
      image,
      command: ["puma", "--bind", "tcp://0.0.0.0:3000"],
      user: "www-data",
      env: { DATABASE_URL: db.url("db"), RAILS_LOG_TO_STDOUT: "1" },
      dependsOn: ["db"],
      readyCheck: { type: "tcp", port: 3000 },
    },
  },

  // With `--engine replay` every boot would pay for this, so pass `--env COLD=1` there.
  async setup(ctx) {
    if (!process.env.COLD) await warmUp(ctx);
  },
});

export default env.project();
