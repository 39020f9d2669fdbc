/** The keys that shape a service's container. */

import * as kernel from "../../api/define/kernel";
import type { ContainerOptions } from "../../api/types/container";
import { suggest } from "../../core/source/problem";
import { seconds } from "./duration";
import type { Field } from "./field";
import type { ComposeModel } from "./model";
import { readSize, readTmpfs, readVolumesFrom, sharesHostsShm } from "./mounts";
import type { SelectedService } from "./select";

/** They change only speed, or what the host does with a container. */
const SILENT = `blkio_config cgroup_parent cpu_count cpu_percent cpu_rt_period cpu_rt_runtime cpu_shares
  device_cgroup_rules isolation logging mem_reservation mem_swappiness memswap_limit oom_kill_disable storage_opt`;

export const CONTAINER_KEYS = `cap_add cap_drop cgroup cpu_period cpu_quota cpus cpuset credential_spec devices
  domainname gpus group_add init ipc mem_limit oom_score_adj pid pids_limit privileged read_only runtime
  security_opt shm_size stdin_open stop_grace_period stop_signal sysctls tty ulimits userns_mode uts
  volumes_from ${SILENT}`;

const HOST = "would let the service reach the host";
const DOCKERS_SHM = 64 << 20;

/** A service's keys, but for those that the suite ignores. */
interface Keys {
  get(name: string): Field;
  refuse(name: string, field: Field, complaint: string): void;
  /** Refuses the keys of `field` that aren't among `known`. */
  check(prefix: string, field: Field, known: string): Field;
}

export function readContainer(
  selected: SelectedService,
  all: SelectedService[],
  model: ComposeModel,
): ContainerOptions {
  const { key, field } = selected;
  const keys: Keys = {
    get(name) {
      const found = model.gaps.unlessIgnored(key, name, field.at(name));
      return found.value === "" ? found.with(null) : found;
    },
    refuse: (name, given, complaint) => model.gaps.refuse(key, name, given, complaint),
    check(prefix, given, known) {
      model.gaps.check(key, prefix, given, { known });
      return given;
    },
  };
  refuseHostAccess(keys);
  const isShmFree =
    keys.get("ipc").word() === "host" || sharesHostsShm(field) || model.gaps.isIgnored(key, "shm_size");
  return {
    init: keys.get("init").flag(),
    tty: keys.get("tty").flag(),
    stdinOpen: keys.get("stdin_open").flag(),
    hostname: keys.get("hostname").optional(readName),
    domainname: keys.get("domainname").optional(readName),
    networkMode: readNetworkMode(keys, key, all),
    readOnly: keys.get("read_only").flag(),
    tmpfs: readTmpfs(selected, model),
    shmSize: isShmFree ? undefined : keys.get("shm_size").optional(readSize) || DOCKERS_SHM,
    volumesFrom: readVolumesFrom(keys.get("volumes_from"), selected, all, model),
    ...readResources(keys),
    ulimits: Object.fromEntries(keys.get("ulimits").entries().map(readUlimit)),
    ...readRights(keys),
    sysctls: readSysctls(keys.get("sysctls")),
    oomScoreAdj: keys.get("oom_score_adj").optional((score) => readInteger(score, -1000, 1000)),
    stopSignal: keys
      .get("stop_signal")
      .optional((name) =>
        kernel.isSignal(name.text()) ? name.text() : name.expected("a signal such as SIGINT"),
      ),
    stopGraceSecs: keys.get("stop_grace_period").optional((time) => Math.min(seconds(time), 86400)),
  };
}

function refuseHostAccess(keys: Keys): void {
  if (keys.get("privileged").flag()) keys.refuse("privileged", keys.get("privileged"), HOST);
  const harmless = {
    cgroup: /^private$/,
    // What a service wants of the host's is room in /dev/shm.
    ipc: /^(private|shareable|host)$/,
    pid: /^private$/,
    runtime: /^(runc|crun|io\.containerd\.runc\.v2)$/,
    userns_mode: /^host$/,
    uts: /^private$/,
  };
  for (const [name, pattern] of Object.entries(harmless)) {
    const word = keys.get(name).word();
    if (word && !pattern.test(word))
      keys.refuse(name, keys.get(name), `is "${word}", which is not supported`);
  }
  for (const name of ["gpus", "credential_spec"]) {
    keys.get(name).optional((given) => keys.refuse(name, given, "is not supported"));
  }
  for (const entry of keys.get("devices").items()) {
    const [source = "", target = source] =
      entry.value instanceof Map
        ? [entry.get("source").text(), entry.get("target").word()]
        : entry.text().split(":");
    const isThere = source === target && /^\/dev\/(null|zero|full|random|urandom|tty)$/.test(source);
    if (!isThere) keys.refuse("devices", entry, `is ${source}, a device of the host`);
  }
}

function readName(name: Field): string {
  return kernel.isHostName(name.text()) ? name.text() : name.expected("a host name of up to 64 characters");
}

function readInteger(field: Field, least: number, most = Number.MAX_SAFE_INTEGER): number {
  const value = /^-?\d+$/.test(field.text()) ? Math.min(Number(field.text()), Number.MAX_SAFE_INTEGER) : NaN;
  const range = most < Number.MAX_SAFE_INTEGER ? `from ${least} to ${most}` : `of ${least} or more`;
  return value >= least && value <= most ? value : field.expected(`a whole number ${range}`);
}

function readNetworkMode(keys: Keys, key: string, all: SelectedService[]): ContainerOptions["networkMode"] {
  const field = keys.get("network_mode");
  const mode = field.word() ?? "default";
  if (mode === "none" || mode === "host") return mode;
  if (mode === "bridge" || mode === "default") return undefined;
  const [, kind, name] = /^(service|container):(.+)$/.exec(mode) ?? [];
  const owner = all.find(
    (other) => (kind === "service" ? other.key : other.field.get("container_name").word()) === name,
  );
  if (name && owner && owner.key !== key) return { service: owner.key };
  keys.refuse("network_mode", field, `is "${mode}", which names no other service that runs`);
  return undefined;
}

/** In Docker, 0 and -1 are no limit. */
function readResources(keys: Keys): ContainerOptions {
  const resources = keys.check("deploy.resources.", keys.get("deploy.resources"), "limits reservations");
  const limits = keys.check("deploy.resources.limits.", resources.get("limits"), "cpus memory pids");
  const reserved = resources.get("reservations");
  keys.check("deploy.resources.reservations.", reserved, "cpus memory devices generic_resources");
  for (const device of reserved.get("devices").items()) {
    keys.refuse("deploy.resources.reservations.devices", device, "asks for a device of the host");
  }
  const either = (inner: string, outer: string): Field =>
    limits.get(inner).word() === undefined ? keys.get(outer) : limits.get(inner);
  const memory = either("memory", "mem_limit");
  const memoryLimit = memory.optional((size) => (size.text() === "-1" ? 0 : readSize(size))) || undefined;
  if (memoryLimit && memoryLimit < 6 << 20) memory.fail("is less than 6 MiB", "give it a unit, as in 512m");
  const quota = keys.get("cpu_quota").optional((time) => readInteger(time, -1)) ?? 0;
  const period = keys.get("cpu_period").optional((time) => readInteger(time, 0)) || 100_000;
  const cpus = either("cpus", "cpus").optional((count) =>
    Number(count.text()) >= 0 ? Number(count.text()) : count.expected("a number such as 1.5"),
  );
  const pids = either("pids", "pids_limit").optional((count) => readInteger(count, -1, 2 ** 31 - 1)) ?? 0;
  const share = cpus || quota / period;
  return {
    memoryLimit,
    pidsLimit: pids > 0 ? pids : undefined,
    cpus: share > 0 ? Math.max(share, 0.01) : undefined,
    cpuset: keys
      .get("cpuset")
      .optional((set) => (kernel.parseCpuset(set.text()) ? set.text() : set.expected(kernel.CPUSET))),
  };
}

export function readUlimit([name, limit]: [string, Field]): [string, { soft: number; hard: number }] {
  const read = (half: string): number =>
    readInteger(limit.value instanceof Map ? limit.get(half) : limit, -1);
  return [name, kernel.checkUlimit(name, limit, read)];
}

function readRights(keys: Keys): ContainerOptions {
  const read = (entry: Field): string => {
    const name = kernel.capabilityName(entry.text());
    if (name === "ALL" || kernel.CAPABILITIES.includes(name)) return name;
    return entry.fail("is no capability", suggest(name, kernel.CAPABILITIES, "capabilities"));
  };
  const capAdd = keys.get("cap_add").items().map(read);
  for (const name of capAdd.filter((added) => !kernel.GRANTABLE.includes(added))) {
    keys.refuse("cap_add", keys.get("cap_add"), `has ${name}, which ${HOST}`);
  }
  let noNewPrivileges = false;
  for (const entry of keys.get("security_opt").items()) {
    const [, name, value = "true"] = /^([^:=]*)(?:[:=](.*))?$/s.exec(entry.text()) ?? [];
    if (name === "no-new-privileges") noNewPrivileges = entry.with(value).flag();
    // No container here has a profile or a label.
    else if (
      name !== "label" &&
      !/^(seccomp|apparmor)[:=](unconfined|builtin|docker-default)$/.test(entry.text())
    ) {
      keys.refuse("security_opt", entry, `is "${entry.text()}", which is not supported`);
    }
  }
  return {
    capAdd,
    capDrop: keys.get("cap_drop").items().map(read),
    noNewPrivileges,
    groupAdd: keys.get("group_add").texts().filter(Boolean),
  };
}

function readSysctls(sysctls: Field): Record<string, string> {
  const read = ([name, value]: [string, Field]): [string, string] => {
    if (kernel.isOwnSysctl(name.trim())) return [name.trim(), value.text().trim()];
    return value.fail(`sets ${name}, which is the whole host's`, "remove it: Docker refuses it too");
  };
  return Object.fromEntries(sysctls.entries().map(read));
}
