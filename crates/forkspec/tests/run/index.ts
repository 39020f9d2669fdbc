import { defineEnvironment, defineFake } from "forkspec";
import { postgres } from "forkspec/components";
import { node } from "forkspec/coverage";

const rates = defineFake({
  name: "Rates",
  hostnames: ["rates.example"],
  state: () => ({ rate: 1 }),
  handler: (_, state) => new Response(String(state.rate)),
  helpers: ({ state }) => ({ set: (rate: number) => Object.assign(state, { rate }) }),
});

export const env = defineEnvironment({
  name: "list",
  services: {
    web: {
      image: { type: "registry", reference: "forkspec/node" },
      command: ["node", "/app/server.cjs"],
      volumes: [{ source: "app", target: "/app" }],
      ports: [3000, 7000],
      publish: [3000, 7000],
      tls: [{ hostname: "*.list.test", port: 3000 }],
      env: { API_TOKEN: "sk_live_9f8e7d6c5b4a39281706f5e4" },
      coverage: [node()],
      helpers: (ctx) => ({ sleep: (duration: string) => ctx.clock.advance(duration) }),
    },
    ...(process.env.WITH_DATABASE && { db: postgres() }),
  },
  fakes: { rates },
  clock: { start: process.env.START },
});

export default env.project();
