/** The environment: the API with its front end, the shipping service, and Postgres. */

import { defineEnvironment } from "forkspec";
import { postgres } from "forkspec/components";
import { browser, node, python } from "forkspec/coverage";

const db = postgres({
  migrations: "db/migrations",
  settings: { shared_buffers: "4MB", max_connections: 10 },
});

export const env = defineEnvironment({
  name: "shop",
  services: {
    db,

    shipping: {
      image: { type: "dockerfile", path: "shipping/Dockerfile", context: "shipping" },
      readyCheck: { type: "http", port: 8000, path: "/health", timeoutSecs: 30 },
      coverage: python(),
    },

    api: {
      image: { type: "dockerfile", path: "Dockerfile" },
      env: { DATABASE_URL: db.url("db"), SHIPPING_URL: "http://shipping:8000" },
      dependsOn: ["db"],
      readyCheck: { type: "http", port: 3000, path: "/health", timeoutSecs: 30 },
      // The API's own code, and the bundle that it serves.
      coverage: [node(), browser()],
    },
  },
});

export default env.project();
