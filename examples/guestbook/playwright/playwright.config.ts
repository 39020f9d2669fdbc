import { defineConfig } from "@playwright/test";

export default defineConfig({
  fullyParallel: true,
  use: { baseURL: "http://localhost:3000" },
  webServer: {
    command: "docker compose up",
    cwd: "..",
    url: "http://localhost:3000",
    reuseExistingServer: true,
  },
  projects: [
    { name: "setup", testMatch: "*.setup.ts" },
    { name: "guestbook", dependencies: ["setup"] },
  ],
});
