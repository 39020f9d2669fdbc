import { defineEnvironment } from "forkspec";
import { python } from "forkspec/coverage";

export const env = defineEnvironment({
  name: "radicale",
  services: {
    radicale: {
      image: { type: "dockerfile", path: "Dockerfile" },
      readyCheck: { type: "tcp", port: 5232, timeoutSecs: 30 },
      coverage: python(),
    },
  },
});

export default env.project();
