/** Ports and names. A fork has one network, on which every service reaches every other. */

import type { Field } from "./field";
import type { ComposeModel } from "./model";
import type { SelectedService } from "./select";

const PORT = { known: "target published host_ip protocol app_protocol mode name" };
const ATTACHMENT = {
  known: "aliases",
  warned:
    "ipv4_address ipv6_address link_local_ips mac_address driver_opts priority gw_priority interface_name",
};
const NETWORK = {
  known: "name labels attachable driver",
  warned: "driver_opts ipam external internal enable_ipv4 enable_ipv6",
};
const HOSTNAME = /^(?!(.*\.)?(localhost|\d+)$)\w([\w-]{0,61}\w)?(\.\w([\w-]{0,61}\w)?)*$/;

/** The TCP ports inside the container. None is published, and UDP needs no declaring. */
export function readPorts({ key, field }: SelectedService, { gaps }: ComposeModel): number[] {
  const ports = [...field.get("ports").items(), ...field.get("expose").items()].flatMap((entry) => {
    if (entry.value instanceof Map) gaps.check(key, "ports.", entry, PORT);
    const text =
      entry.value instanceof Map
        ? `${entry.get("target").text()}/${entry.get("protocol").word() ?? "tcp"}`
        : entry.text();
    const [, first, last = first, protocol = "tcp"] =
      /(?:^|:)(\d+)(?:-(\d+))?(?:\/(tcp|udp|sctp))?$/i.exec(text) ?? [];
    const [low, high] = [Number(first), Number(last)];
    if (!(low >= 1 && low <= high && high <= 65535))
      entry.fail(`is "${text}", which is no port`, `write "80" or "8080:80"`);
    return protocol.toLowerCase() === "tcp"
      ? Array.from({ length: high - low + 1 }, (_, index) => low + index)
      : [];
  });
  return [...new Set(ports)];
}

function networksOf(service: Field): string[] {
  const names = service.get("networks").keys();
  return names.length > 0 ? names : ["default"];
}

/** Each service's other names, by its key. */
export function readHostnames(
  services: SelectedService[],
  { top, gaps }: ComposeModel,
): Map<string, string[]> {
  for (const [, network] of top.get("networks").entries()) {
    gaps.check(null, "networks.", network, NETWORK);
    if ((network.get("driver").word() ?? "bridge") !== "bridge") gaps.warn(null, "networks.driver");
  }
  const owners = new Map(services.map(({ key }) => [key.toLowerCase(), key]));
  const found = new Map(services.map(({ key }) => [key, [] as string[]]));
  const add = (key: string, source: string, given: string | undefined): void => {
    const name = given?.toLowerCase();
    if (!name || owners.get(name) === key || !found.has(key)) return;
    if (owners.has(name) || !HOSTNAME.test(name)) {
      gaps.warn(key, source);
      return;
    }
    owners.set(name, key);
    found.get(key)?.push(name);
  };
  for (const { key, field } of services) {
    for (const [, attachment] of field.get("networks").entries()) {
      gaps.check(key, "networks.", attachment, ATTACHMENT);
      for (const alias of attachment.get("aliases").items()) add(key, "networks.aliases", alias.text());
    }
    for (const source of ["container_name", "hostname"]) add(key, source, field.get(source).word());
    for (const link of field.get("links").items()) {
      const [target = "", alias] = link.text().split(":");
      add(target, "links", alias);
    }
    const own = networksOf(field);
    const isApart = services.some((other) => !networksOf(other.field).some((name) => own.includes(name)));
    if (isApart) gaps.warn(key, "networks");
  }
  return found;
}
