/** Checks how a service is connected, and which hosts lie beyond the fork. */

import { isIP } from "node:net";
import type { Input } from "../../core/source/input";
import type * as wire from "../../core/wire";
import { readHostname } from "./routes";

export const NETWORK_FIELDS = ["networks", "publish", "links", "extraHosts", "dns", "macAddress", "replicas"];
export const MOST_REPLICAS = 100;
/** Wider than a hostname, as in Docker. */
export const ALIAS = /^\w[\w.-]{0,252}$/;
export const MAC_ADDRESS = /^(?!(00[:-]){5}00)[\da-f][02468ace]([:-][\da-f]{2}){5}$/i;
/** Examples, for messages. */
export const SUBNETS = { 4: "10.5.0.0/24", 6: "fd00:5::/64" };
export type IpVersion = keyof typeof SUBNETS;
const ADDRESSING = ["address", "subnet", "range", "gateway"];
const WEB_PORTS = [80, 443];

export const PLAIN: wire.ServiceNetwork = {
  networks: [],
  published: [],
  links: {},
  extraHosts: [],
  dnsServers: [],
  dnsSearch: [],
  dnsOptions: [],
  macAddress: null,
  replicaOf: null,
};

/** Undefined for a service that says nothing of it. */
export function readNetwork(service: Input): wire.ServiceNetwork | undefined {
  const dns = service.get("dns");
  dns.optional(() => dns.fields(["servers", "search", "options"]));
  const entries = (field: string): [string, Input][] =>
    service.get(field).optional((it) => it.entries()) ?? [];
  const network: wire.ServiceNetwork = {
    networks: service.get("networks").optional(readMemberships) ?? [],
    published: service.get("publish").list(readPublished),
    links: Object.fromEntries(entries("links").map(([name, key]) => [readName(name, key), key.string()])),
    extraHosts: entries("extraHosts").flatMap(([name, given]) => {
      const read = (one: Input): wire.ExtraHost => ({
        hostname: readName(name, given),
        address: one.value === "host-gateway" ? null : readAddress(one),
      });
      return Array.isArray(given.value) ? given.list(read) : [read(given)];
    }),
    dnsServers: dns.get("servers").list(readAddress),
    dnsSearch: dns.get("search").list((domain) => readName(domain.string(), domain)),
    dnsOptions: dns.get("options").list(readDnsOption),
    macAddress: service.get("macAddress").optional(readMacAddress),
    replicaOf: null,
  };
  service.get("replicas").optional((count) => count.integer(1, MOST_REPLICAS));
  return JSON.stringify(network) === JSON.stringify(PLAIN) ? undefined : network;
}

function readName(name: string, place: Input): string {
  if (!ALIAS.test(name)) place.fail("is not a valid name", `use letters, digits, "_", "-" and "."`);
  return name.toLowerCase().replace(/\.$/, "");
}

function readDnsOption(option: Input): string {
  return /^[!-~]+$/.test(option.string()) ? option.string() : option.expected(`an option such as "ndots:2"`);
}

/** In the form that the runner gives it back. */
function readAddress(input: Input, text = input.string()): string {
  if (isIP(text) === 4) return text;
  const canonical = isIP(text) === 6 && URL.parse(`http://[${text}]`)?.hostname.slice(1, -1);
  if (!canonical || /^::ffff:[^:]+:[^:]+$/.test(canonical)) return input.expected("an IP address");
  return canonical;
}

export function parseSubnet(text: string, version: IpVersion): wire.Subnet | undefined {
  const [, address = "", bits] = /^([^%]+)\/(\d{1,3})$/.exec(text) ?? [];
  const fits = isIP(address) === version && Number(bits) <= (version === 4 ? 32 : 128);
  return fits ? { address, bits: Number(bits) } : undefined;
}

function readAddressing(given: Input | undefined, version: IpVersion): wire.Addressing {
  const address = (input: Input): string =>
    isIP(input.string()) === version ? readAddress(input) : input.expected(`an IPv${version} address`);
  const subnet = (input: Input): wire.Subnet => {
    const found =
      parseSubnet(input.string(), version) ??
      input.expected(`an IPv${version} subnet such as "${SUBNETS[version]}"`);
    return { ...found, address: readAddress(input, found.address) };
  };
  return {
    address: given?.get("address").optional(address) ?? null,
    subnet: given?.get("subnet").optional(subnet) ?? null,
    range: given?.get("range").optional(subnet) ?? null,
    gateway: given?.get("gateway").optional(address) ?? null,
  };
}

function readIpv6(given: Input): wire.Addressing | undefined {
  if (typeof given.value === "object") return readAddressing(given.fields(ADDRESSING), 6);
  return given.flag() ? readAddressing(undefined, 6) : undefined;
}

function readMacAddress(input: Input): wire.ServiceNetwork["macAddress"] {
  if (!MAC_ADDRESS.test(input.string())) input.expected(`a unicast address such as "02:42:ac:11:00:02"`);
  const bytes = input.string().split(/[:-]/);
  return bytes.map((byte) => Number.parseInt(byte, 16)) as wire.ServiceNetwork["macAddress"];
}

function readMemberships(networks: Input): wire.Membership[] {
  const read = (network: string, given?: Input): wire.Membership => {
    given?.fields(["aliases", ...ADDRESSING, "ipv6", "internal", "names"]);
    return {
      network,
      aliases: given?.get("aliases").list((alias) => readName(alias.string(), alias)) ?? [],
      ...readAddressing(given, 4),
      ipv6: given && readIpv6(given.get("ipv6")),
      internal: given?.get("internal").flag() ?? false,
      names: given?.get("names").optional((names) => names.flag()) ?? true,
    };
  };
  if (typeof networks.value === "string") networks.expected("an array", "put it in square brackets");
  const all = Array.isArray(networks.value)
    ? [...new Set(networks.list((name) => name.string()))].map((name) => read(name))
    : networks.entries().map(([name, given]) => read(name, given));
  if (all.length === 0) networks.fail("is empty", "name one, or leave it out to be on all of them");
  return all;
}

function readPublished(entry: Input): wire.PublishedPort {
  if (typeof entry.value === "string" && entry.value.includes(":")) {
    entry.expected("a number or an object", "write { port: 8080, target: 80 }");
  }
  if (typeof entry.value !== "object") {
    return { address: null, ports: [entry.port(), entry.port()], target: entry.port() };
  }
  entry.fields(["port", "target", "address"], { published: "port", host_ip: "address" });
  const [port, target] = [entry.get("port"), entry.get("target")];
  const isRange = Array.isArray(port.value);
  const [first = 0, last = 0, ...more] = isRange ? port.list((it) => it.port()) : [port.port(), port.port()];
  if (first === 0 || first > last || more.length > 0) port.fail("is no range", "write it like [8080, 8089]");
  return {
    address: entry.get("address").optional(readAddress),
    ports: [first, last],
    target: isRange || target.value !== undefined ? target.port() : first,
  };
}

export function readAllowedHost(entry: Input): wire.AllowedHost {
  if (typeof entry.value === "string") {
    const [, name = entry.value, port] = /^([^:]*):(\d+)$/.exec(entry.value) ?? [];
    if (port && !(Number(port) >= 1 && Number(port) <= 65535))
      entry.expected("a name with a port up to 65535");
    return { hostname: readHostname(entry, name), ports: port ? [Number(port)] : WEB_PORTS, address: null };
  }
  entry.fields(["hostname", "ports", "address"], { host: "hostname", port: "ports" });
  const ports = entry.get("ports").optional((list) => list.list((port) => port.port())) ?? WEB_PORTS;
  if (ports.length === 0) entry.get("ports").fail("is empty", "name a port, or leave it out for 80 and 443");
  const address = entry.get("address").optional(readAddress);
  return { hostname: readHostname(entry.get("hostname")), ports, address };
}

/** The containers that a service stands for. */
export function replicate(service: wire.Service, count = 1): wire.Service[] {
  if (count === 1) return [service];
  const network = { ...(service.network ?? PLAIN), replicaOf: service.name };
  return Array.from({ length: count }, (_, index) => ({
    ...structuredClone(service),
    name: `${service.name}-${index + 1}`,
    network,
  }));
}
