/** Which services reach each other, and by which names. */

import { isIP } from "node:net";
import {
  ALIAS,
  type IpVersion,
  MAC_ADDRESS,
  MOST_REPLICAS,
  parseSubnet,
  SUBNETS,
} from "../../api/define/network";
import type { Addressing, NetworkFields, NetworkMembership } from "../../api/types/network";
import type { Field } from "./field";
import type { ComposeModel } from "./model";
import { readPublished } from "./ports";
import { readDns, readExtraHosts } from "./resolver";
import type { SelectedService } from "./select";

const ATTACHMENT = {
  known: `aliases ipv4_address ipv6_address link_local_ips mac_address driver_opts priority gw_priority
    interface_name`,
};
const NETWORK = {
  known: "name labels attachable driver driver_opts ipam external internal enable_ipv4 enable_ipv6",
};
const DRIVER = /^(bridge|default|overlay|macvlan|ipvlan)$/;
const HOSTNAME = /^(?!(.*\.)?(localhost|\d+)$)\w([\w-]{0,61}\w)?(\.\w([\w-]{0,61}\w)?)*$/;
/** Docker's default network, whose members can't look each other up. */
const BRIDGE = "docker0";

export type Connection = NetworkFields & { hostnames: string[] };
type Networks = Record<string, NetworkMembership>;

/** Each service's place in the network, by its key. */
export function readConnections(services: SelectedService[], model: ComposeModel): Map<string, Connection> {
  const found = new Map(services.map((service) => [service.key, readConnection(service, services, model)]));
  addOwnNames(services, found, model);
  // Where nothing is said of networks, nothing needs saying.
  const isPlain = ({ networks }: Connection): boolean =>
    networks === undefined || JSON.stringify(networks) === `{"default":{}}`;
  if ([...found.values()].every(isPlain)) for (const one of found.values()) one.networks = undefined;
  return found;
}

function readConnection(service: SelectedService, all: SelectedService[], model: ComposeModel): Connection {
  const { key, field } = service;
  const wanted = (name: string): Field => model.gaps.unlessIgnored(key, name, field.get(name));
  const replicas = readReplicas(service, model);
  const mode = wanted("network_mode").word() ?? "default";
  if (!/^(default|bridge)$/.test(mode)) return { hostnames: [], replicas };
  const publish = readPublished(service, model);
  return {
    hostnames: [],
    replicas,
    networks: mode === "bridge" ? { [BRIDGE]: { names: false } } : readNetworks(service, model),
    publish: model.gaps.isIgnored(key, "ports") ? [] : publish,
    links: readLinks(service, all, model),
    extraHosts: readExtraHosts(wanted("extra_hosts")),
    dns: readDns(wanted("dns"), wanted("dns_search"), wanted("dns_opt")),
    macAddress: readMacAddress(service, model),
  };
}

function readReplicas({ key, field }: SelectedService, model: ComposeModel): number | undefined {
  const scale = model.gaps.unlessIgnored(key, "scale", field.get("scale"));
  const deployed = model.gaps.unlessIgnored(key, "deploy.replicas", field.get("deploy").get("replicas"));
  if (scale.word() && deployed.word() && scale.word() !== deployed.word()) {
    scale.fail("differs from deploy.replicas", "keep one of them");
  }
  const given = scale.word() ? scale : deployed;
  const count = Number(given.word() ?? 1);
  if (!(Number.isInteger(count) && count >= 1 && count <= MOST_REPLICAS)) {
    given.expected(`a whole number up to ${MOST_REPLICAS}`);
  }
  if (count > 1 && field.get("container_name").word()) {
    field.get("container_name").fail(`can't name ${count} replicas`, "remove it, as Compose would ask");
  }
  return count > 1 ? count : undefined;
}

/** Undefined puts it on all of them. */
function readNetworks({ key, field }: SelectedService, model: ComposeModel): Networks | undefined {
  const { top, gaps } = model;
  const named = field.get("networks").entries();
  const networks: Networks = {};
  for (const [name, attachment] of named.length > 0 ? named : [["default", field.get("networks")] as const]) {
    gaps.check(key, "networks.", attachment, ATTACHMENT);
    if (gaps.isIgnored(key, "networks")) continue;
    if (name !== "default" && !top.get("networks").keys().includes(name)) {
      attachment.fail("is no network of the file", `add "${name}" under the top-level networks`);
    }
    const wanted = (inner: string): Field =>
      model.gaps.unlessIgnored(key, `networks.${inner}`, attachment.get(inner));
    for (const inner of ["link_local_ips", "driver_opts", "interface_name"]) {
      const given = attachment.get(inner);
      if (given.value !== null && given.value !== "eth0") gaps.refuse(key, `networks.${inner}`, given);
    }
    const definition = top.get("networks").get(name);
    const id = definition.get("name").word() ?? definition.get("external").get("name").word() ?? name;
    if (id === "host" && definition.get("external").value !== null) gaps.refuse(key, "networks", attachment);
    const project = model.variables.lookup("COMPOSE_PROJECT_NAME");
    const isNamed = id !== name || definition.get("name").word() || definition.get("external").value !== null;
    // Docker also knows a service as KEY.NETWORK.
    const qualified = isNamed ? [`${key}.${id}`] : project ? [`${key}.${project}_${name}`] : [];
    const aliases = [...readAliases(attachment.get("aliases")), ...qualified.filter((it) => ALIAS.test(it))];
    const { ipv6, ...said } = readDefinition(definition, model);
    const fixed = readAddress(wanted("ipv6_address"), 6);
    // Whoever made an external network has said whether it has IPv6.
    if (fixed && !ipv6 && definition.get("external").value === null) {
      gaps.refuse(
        key,
        "networks.ipv6_address",
        wanted("ipv6_address"),
        "is on a network without enable_ipv6",
      );
    }
    networks[id] = {
      ...said,
      ipv6: fixed ? { ...ipv6, address: fixed } : ipv6,
      aliases: aliases.length > 0 ? aliases : undefined,
      address: readAddress(wanted("ipv4_address"), 4),
    };
  }
  return gaps.isIgnored(key, "networks") ? undefined : networks;
}

/** One that no program could look up is left out. */
function readAliases(aliases: Field): string[] {
  return aliases.texts().filter((alias) => ALIAS.test(alias));
}

function readAddress(field: Field, version: IpVersion): string | undefined {
  return field.word() && isIP(field.text()) !== version
    ? field.expected(`an IPv${version} address`)
    : field.word();
}

/** What a network's `ipam` says of one version of IP. */
function readPool(ipam: Field, version: IpVersion, { gaps }: ComposeModel): Addressing {
  const isOwn = (pool: Field): boolean => pool.get("subnet").word()?.includes(":") === (version === 6);
  const [pool, second] = ipam.get("config").items().filter(isOwn);
  if (second)
    gaps.refuse(null, "networks.ipam", second, `is a second IPv${version} subnet, which is not supported`);
  const subnet = (field?: Field): string | undefined =>
    field?.word() && !parseSubnet(field.text(), version)
      ? field.expected(`a subnet such as ${SUBNETS[version]}`)
      : field?.word();
  return {
    subnet: subnet(pool?.get("subnet")),
    range: subnet(pool?.get("ip_range")),
    gateway: pool && readAddress(pool.get("gateway"), version),
  };
}

/** An external network is one like any other here: nothing else is on it. */
function readDefinition(
  network: Field,
  model: ComposeModel,
): Omit<NetworkMembership, "ipv6"> & { ipv6?: Addressing } {
  const { gaps } = model;
  const wanted = (name: string): Field =>
    model.gaps.unlessIgnored(null, `networks.${name}`, network.get(name));
  gaps.check(null, "networks.", network, NETWORK);
  if (!DRIVER.test(wanted("driver").word() ?? "bridge"))
    gaps.refuse(null, "networks.driver", wanted("driver"));
  if (!wanted("enable_ipv4").flag(true)) gaps.refuse(null, "networks.enable_ipv4", wanted("enable_ipv4"));
  for (const [name, option] of wanted("driver_opts").entries()) {
    const isOff = /\.enable_(icc|ip_masquerade)$/.test(name) && /^(false|0)$/.test(option.word() ?? "");
    if (isOff) gaps.refuse(null, "networks.driver_opts", option);
  }
  return {
    internal: wanted("internal").flag() || undefined,
    ...readPool(wanted("ipam"), 4, model),
    // As in Docker, a subnet alone doesn't turn it on.
    ipv6: wanted("enable_ipv6").flag() ? readPool(wanted("ipam"), 6, model) : undefined,
  };
}

function readMacAddress({ key, field }: SelectedService, model: ComposeModel): string | undefined {
  const inner = field.get("networks").entries();
  const [first, ...others] = [
    ...inner.map(([, it]) => model.gaps.unlessIgnored(key, "networks.mac_address", it.get("mac_address"))),
    model.gaps.unlessIgnored(key, "mac_address", field.get("mac_address")),
  ].filter((it) => it.word());
  for (const other of others.filter((it) => it.value !== first?.value)) {
    model.gaps.refuse(key, "networks.mac_address", other, "is a second MAC address, which is not supported");
  }
  if (first && !MAC_ADDRESS.test(first.text())) first.expected("a unicast address such as 02:42:ac:11:00:02");
  return first?.text();
}

function readLinks(
  { key, field }: SelectedService,
  all: SelectedService[],
  model: ComposeModel,
): Record<string, string> {
  const links: Record<string, string> = {};
  for (const source of ["links", "external_links"]) {
    for (const link of field.get(source).items()) {
      const [name = "", alias = name] = link.text().split(":");
      const isNamed = (it: SelectedService): boolean => it.field.get("container_name").word() === name;
      const target = all.find((it) => it.key === name) ?? all.find(isNamed);
      if (target && ALIAS.test(alias)) links[alias] = target.key;
      if (!target && source !== "links")
        model.gaps.refuse(key, source, link, "names no container of the file");
    }
  }
  return links;
}

/** `container_name`, `hostname`, and the name that Compose gives a container in a named project. */
function addOwnNames(services: SelectedService[], found: Map<string, Connection>, model: ComposeModel): void {
  const project = model.variables.lookup("COMPOSE_PROJECT_NAME");
  const wishes = services.flatMap(({ key, field }) => {
    const own = found.get(key);
    const made = project && !own?.replicas ? `${project}-${key}-1` : undefined;
    const names = [field.get("container_name").word() ?? made, field.get("hostname").word()];
    // With no networks to hold them, its aliases are names like these.
    const attachments = own?.networks ? [] : field.get("networks").entries();
    names.push(...attachments.flatMap(([, it]) => readAliases(it.get("aliases"))));
    const distinct = new Set(names.flatMap((name) => (name && ALIAS.test(name) ? name.toLowerCase() : [])));
    return [...distinct].filter((name) => name !== key.toLowerCase()).map((name) => ({ key, name }));
  });
  const taken = [...services.map(({ key }) => key.toLowerCase()), ...wishes.map(({ name }) => name)];
  for (const { key, name } of wishes) {
    const own = found.get(key);
    if (HOSTNAME.test(name) && taken.indexOf(name) === taken.lastIndexOf(name)) own?.hostnames.push(name);
    else
      for (const it of Object.values((own?.networks ?? {}) as Networks))
        it.aliases = [...(it.aliases ?? []), name];
  }
  for (const [key, { replicas = 0 }] of project ? found : []) {
    const names = Array.from({ length: replicas }, (_, at) => `${key}-${at + 1}`);
    const links = Object.fromEntries(names.map((name) => [`${project}-${name}`, name]));
    for (const other of found.values()) other.links &&= { ...links, ...other.links };
  }
}
