/** The names that lead to a service: `hostnames`, `tls`, `dnsName` and `proxy`. */

import { callerLocation } from "../../core/source/frames";
import { Input } from "../../core/source/input";
import { suggest } from "../../core/source/problem";
import type * as wire from "../../core/wire";
import type { ProxyTarget, Route } from "../types/environment";

const HOSTNAME = /^(\*\.)?\w([\w-]{0,61}\w)?(\.\w([\w-]{0,61}\w)?)*$/;

/** What `dnsName` and `proxy` give. */
class DefinedRoute {
  constructor(
    readonly service: Input,
    readonly addTo: (service: wire.Service) => void,
  ) {}
}

export function readHostname(input: Input, text = input.string()): string {
  const hostname = text.toLowerCase().replace(/\.$/, "");
  if (/(^|\.)(localhost|\d+)$/.test(hostname)) {
    input.fail(`is "${hostname}", which is never looked up`, `use a name such as "app.test"`);
  }
  if (HOSTNAME.test(hostname) && hostname.length <= 253) return hostname;
  const meant = URL.parse(hostname.includes("://") ? hostname : `https://${hostname}`)?.hostname ?? "";
  const help = HOSTNAME.test(meant) ? `write only "${meant}"` : `write "app.test" or "*.app.test"`;
  return input.expected("a hostname", help);
}

export function readTls(entry: Input): wire.Route {
  entry.fields(["hostname", "port"], { host: "hostname", name: "hostname" });
  const hostname = readHostname(entry.get("hostname"));
  return { hostname, path: "/", stripPath: false, port: entry.get("port").port() };
}

/** One more name for a service's own address, on every port and protocol. */
export function dnsName(hostname: string, service: string): Route {
  const call = callerLocation();
  const name = readHostname(Input.argument("the hostname of dnsName", hostname));
  const target = Input.argument(`the service of dnsName("${name}")`, service, () => call);
  return new DefinedRoute(target, ({ hostnames }) => hostnames.push(name)) as unknown as Route;
}

/** Passes HTTP and HTTPS for a name, or for one path below it, on to a service's port. */
export function proxy(hostname: string, target: ProxyTarget): Route {
  const call = callerLocation();
  const name = readHostname(Input.argument("the hostname of proxy", hostname));
  const input = Input.argument(`proxy("${name}")`, target, () => call);
  input.fields(["service", "port", "path", "stripPath"]);
  const route: wire.Route = {
    hostname: name,
    path: input.get("path").optional(readPath) ?? "/",
    stripPath: input.get("stripPath").flag(),
    port: input.get("port").port(),
  };
  return new DefinedRoute(input.get("service"), ({ routes }) => routes.push(route)) as unknown as Route;
}

function readPath(path: Input): string {
  if (!/^\/[^\s?#*]*$/.test(path.string())) path.expected("a plain path", `write it like "/api"`);
  return path.string().replace(/(?<=.)\/+$/, "");
}

/** Hands each of the environment's `routes` to its service. */
export function addRoutes(routes: Input, services: wire.Service[]): void {
  routes.list((item) => {
    const route =
      item.value instanceof DefinedRoute ? item.value : item.expected("a dnsName(...) or proxy(...)");
    const key = route.service.string();
    const owners = services.filter(({ name, network }) => name === key || network?.replicaOf === key);
    if (owners.length > 0) return owners.forEach(route.addTo);
    const keys = services.map(({ name }) => name);
    return route.service.fail(`is "${key}", and there is no such service`, suggest(key, keys, "services"));
  });
}
