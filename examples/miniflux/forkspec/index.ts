/** The environment: Miniflux, its database, and fakes of the sites that it talks to. */

import { defineEnvironment } from "forkspec";
import { postgres } from "forkspec/components";
import { ADMIN_KEY, apiClient } from "./api";
import { almanac } from "./fakes/almanac";
import { site } from "./fakes/site";
import { webhook } from "./fakes/webhook";

const db = postgres({ database: "miniflux" });

export const env = defineEnvironment({
  name: "miniflux",
  // A service's key is its hostname, for the other services and for tests.
  services: {
    db,

    miniflux: {
      image: { type: "dockerfile", path: "Dockerfile", exclude: ["feeds"] },
      command: ["miniflux"],
      user: "miniflux",
      env: {
        DATABASE_URL: db.url("db"),
        LISTEN_ADDR: "0.0.0.0:8080",
        RUN_MIGRATIONS: "1",
        CREATE_ADMIN: "1",
        ADMIN_USERNAME: "admin",
        ADMIN_PASSWORD: "admin-password",
      },
      dependsOn: ["db"],
      readyCheck: { type: "http", port: 8080, path: "/healthcheck" },
      // Tests get these as ctx.svc.miniflux.
      helpers: (ctx) => ({
        admin: apiClient(ctx.fetch, ADMIN_KEY),
        client: (key: string) => apiClient(ctx.fetch, key),
      }),
    },
  },

  // These answer at their own hostnames. Nothing above tells Miniflux about them.
  fakes: { site, webhook, almanac },

  // Runs at the end of the boot: every test starts with what it leaves.
  async setup(ctx) {
    await ctx.svc.db.sql`
      insert into api_keys (user_id, token, description)
      select id, ${ADMIN_KEY}, 'tests' from users where username = 'admin'`;
  },
});

// Finds every module under tests/.
export default env.project();
