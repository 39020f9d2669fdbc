import { defineEnvironment } from "forkspec";

export const APP = "http://app";

export const env = defineEnvironment({
  name: "browser",
  services: {
    app: {
      image: { type: "registry", reference: "forkspec/node" },
      command: ["node", "/app/server.js"],
      env: { PORT: "80" },
      volumes: [{ source: "app", target: "/app" }],
      ports: [80],
      tls: [{ hostname: "shop.test", port: 80 }],
    },
  },
});

export default env.project();
