/** A config's `webServer`. */

import type { Welcome } from "../../core/wire";
import type { Config } from "./internals";

interface WebServer {
  url?: string;
  command?: string;
}

const LOCAL = /^(localhost|.*\.localhost|127\.\d+\.\d+\.\d+|0\.0\.0\.0|\[::1?\])$/;

/** Whether the environment has taken its place. */
export function isAnswered(
  { url, command = "" }: WebServer,
  { names, ports }: Pick<Welcome, "names" | "ports">,
): boolean {
  if (!url) return /\b(docker|podman)[ -]compose\b.*\bup\b/.test(command);
  const { hostname, port, protocol } = new URL(url);
  if (LOCAL.test(hostname)) return ports.includes(Number(port || (protocol === "https:" ? 443 : 80)));
  return names.some((name) => (name.startsWith("*") ? hostname.endsWith(name.slice(1)) : hostname === name));
}

/**
 * One that runs on the host serves every test. Its own connections to the environment follow the test
 * that is running, so there may be only one, unless the command line asks for more.
 */
export function shareWebServer({ url, command }: WebServer, config: Config): void {
  const isNamed = process.argv.some((arg) => /^(--workers(=|$)|-j)/.test(arg));
  const slower = config.workers > 1 && !isNamed ? ", and tests run one at a time" : "";
  console.error(
    `NOTE  the environment doesn't answer ${url ?? `for "${command}"`}, so that webServer runs on the host.\n` +
      `      Its memory isn't forked${slower}. To fork it too, make it a service and publish its port.`,
  );
  if (!isNamed) config.workers = 1;
}
