import { connect } from "node:net";
import { expectRaw, type Service } from "forkspec";
import { env, services } from "../index";

const WEB_PORTS = [80, 3000, 4000, 5000, 8000, 8080];

function accepts(host: string, port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(port, host, () => {
      socket.end();
      resolve(true);
    });
    socket.on("error", () => resolve(false));
  });
}

async function firstOpen(host: string, ports: readonly number[]): Promise<number | undefined> {
  for (const port of ports) if (await accepts(host, port)) return port;
  return undefined;
}

// A test of your own can go on from where this one ends:
//
//   env.test("a visitor signs up", { dependsOn: up }, async (ctx) => {
//     const response = await ctx.fetch("http://app:3000/users", { method: "POST" });
//     expect(response.status).toBe(201);
//   });
export const up = env.test("the services answer, and stay up", async (ctx) => {
  for (const [key, { ports = [], readyCheck }] of Object.entries<Service>(services)) {
    if (ports.length === 0 || readyCheck?.type === "exit") continue;
    const port = await firstOpen(key, ports);
    expectRaw(`${key} accepts a connection at ${ports.join(" or ")}`, port).toBeDefined();
    if (port === undefined || !WEB_PORTS.includes(port)) continue;
    const url = `http://${key}:${port}/`;
    await ctx.poll(`${url} answers with no server error`, async () => {
      const response = await ctx.fetch(url, { redirect: "manual" });
      return response.status.unwrap() < 500;
    });
  }
  // A test fails if a service dies while it runs, which also covers those with no port.
  await new Promise((resolve) => setTimeout(resolve, 1000));
});
