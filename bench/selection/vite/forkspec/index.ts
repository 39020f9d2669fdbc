/** The environment: a React application that Vite builds and nginx serves, and its API. */

import { defineEnvironment } from "forkspec";
import { browser, node } from "forkspec/coverage";

export const env = defineEnvironment({
  name: "library",
  services: {
    api: {
      image: { type: "registry", reference: "forkspec/node" },
      volumes: [{ source: "api", target: "/app" }],
      command: ["node", "/app/server.mjs"],
      readyCheck: { type: "http", port: 3000, path: "/api/books" },
      coverage: node(),
    },
    web: {
      image: { type: "dockerfile", path: "web/Dockerfile", context: "web" },
      dependsOn: ["api"],
      readyCheck: { type: "http", port: 80, path: "/" },
      coverage: browser(),
    },
  },
  // Every test's browser is then a fork of this one.
  async setup(ctx) {
    await (await ctx.browser()).goto("about:blank");
  },
});

export default env.project();
