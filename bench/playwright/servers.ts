/** Servers on loopback, in network and PID namespaces that end with the run. */

import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { connect } from "node:net";
import { setTimeout } from "node:timers/promises";
import type { Image } from "../engines/images";
import { inImage, system } from "./images";
import { readJob } from "./job";

const { stem, postgres } = readJob();
const LOG = `${stem}-servers.log`;

export const databaseUrl = (database: string, port = 5432): string =>
  `postgres://postgres@127.0.0.1:${port}/${database}?sslmode=disable`;

export function prepareNamespaces(): void {
  system("ip", "link", "set", "lo", "up");
  system("mount", "-t", "tmpfs", "tmpfs", "/dev/shm");
}

/** Takes the arguments of `chroot`. A server that ends before it is stopped ends this process. */
export function serve(args: string[]): ChildProcess {
  const log = openSync(LOG, "a");
  const server = spawn("chroot", args, { stdio: ["ignore", log, log] });
  closeSync(log);
  return server.on("exit", () => {
    if (server.killed) return;
    console.error(`a server ended: see ${LOG}`);
    process.exit(1);
  });
}

export async function stop(server: ChildProcess, signal: NodeJS.Signals): Promise<void> {
  server.kill(signal);
  await once(server, "exit");
}

export async function until(ready: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = Date.now() + 120_000;
  while (!(await ready())) {
    if (Date.now() > deadline) throw new Error(`a server did not start: see ${LOG}`);
    await setTimeout(25);
  }
}

export function accepts(port: number): Promise<boolean> {
  return new Promise<boolean>((resolve) => {
    const socket = connect(port, "127.0.0.1", () => resolve(Boolean(socket.destroy())));
    socket.on("error", () => resolve(false));
  });
}

/** With the settings of forkspec's component. `env` may name another `PGDATA`. */
export async function servePostgres(
  image: Image,
  port = 5432,
  env: Record<string, string> = {},
): Promise<ChildProcess> {
  const server = serve(inImage(image, "postgres", [...postgres, "-p", String(port)], env));
  const probe = inImage(image, "postgres", ["pg_isready", "-p", String(port)]);
  await until(() => spawnSync("chroot", probe).status === 0);
  return server;
}
