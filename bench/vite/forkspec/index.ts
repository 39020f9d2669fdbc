/** The environment: a to-do application's two development servers, and its database. */

import { defineEnvironment, type Image } from "forkspec";
import { postgres } from "forkspec/components";

const image: Image = { type: "dockerfile", path: "Dockerfile" };
const db = postgres({ migrations: "migrations" });

export const env = defineEnvironment({
  name: "tasks",
  services: {
    db,
    api: {
      image,
      command: ["npm", "run", "api"],
      env: { DATABASE_URL: db.url("db") },
      dependsOn: ["db"],
      readyCheck: { type: "http", port: 3000, path: "/api/health" },
    },
    web: {
      image,
      command: ["npm", "run", "web"],
      env: { API_URL: "http://api:3000" },
      readyCheck: { type: "http", port: 5173, path: "/" },
    },
  },
});

export default env.project();
