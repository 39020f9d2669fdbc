/** Checks the fields that shape a service's container. */

import { Input } from "../../core/source/input";
import { suggest } from "../../core/source/problem";
import type * as wire from "../../core/wire";
import { HARNESS } from "../../core/wire";
import * as kernel from "./kernel";

export const CONTAINER_FIELDS = `init tty stdinOpen hostname domainname networkMode readOnly tmpfs shmSize
  volumesFrom memoryLimit pidsLimit cpus cpuset ulimits capAdd capDrop noNewPrivileges sysctls groupAdd
  oomScoreAdj stopSignal stopGraceSecs`.split(/\s+/);

const LAST_ID = 2 ** 32 - 2;

/** Undefined for the plain container. */
export function readContainer(service: Input): wire.ContainerSettings | undefined {
  const [own, plain] = [readSettings(service), readSettings(Input.argument("", {}))];
  return JSON.stringify(own) === JSON.stringify(plain) ? undefined : own;
}

function readSettings(service: Input): wire.ContainerSettings {
  return {
    init: service.get("init").flag(),
    tty: service.get("tty").flag(),
    stdinOpen: service.get("stdinOpen").flag(),
    hostname: service.get("hostname").optional(readName),
    domainname: service.get("domainname").optional(readName),
    network: service.get("networkMode").optional(readNetworkMode) ?? { type: "own" },
    readOnly: service.get("readOnly").flag(),
    tmpfs: service.get("tmpfs").list(readTmpfs),
    shmBytes: service.get("shmSize").optional(readSize),
    volumesFrom: service.get("volumesFrom").list(readVolumesFrom),
    memoryBytes: service.get("memoryLimit").optional(readMemory),
    pidsLimit: service.get("pidsLimit").optional((limit) => limit.integer(1, 2 ** 31 - 1)),
    cpus: service
      .get("cpus")
      .optional((cpus) => readNumber(cpus, 0.01, "a number of processors such as 1.5")),
    cpuset:
      service
        .get("cpuset")
        .optional((set) => kernel.parseCpuset(set.text()) ?? set.expected(kernel.CPUSET)) ?? [],
    ulimits: entriesOf(service.get("ulimits")).map(readUlimit),
    capabilities: readCapabilities(service),
    noNewPrivileges: service.get("noNewPrivileges").flag(),
    sysctls: Object.fromEntries(entriesOf(service.get("sysctls")).map(readSysctl)),
    groupAdd: service
      .get("groupAdd")
      .list((group) => (typeof group.value === "number" ? `${group.integer(0, LAST_ID)}` : group.string())),
    oomScoreAdj: service.get("oomScoreAdj").optional((score) => score.integer(-1000, 1000)),
    stopSignal: service
      .get("stopSignal")
      .optional((name) =>
        kernel.isSignal(name.string()) ? name.string() : name.expected(`a signal such as "SIGINT"`),
      ),
    stopGraceSecs: service
      .get("stopGraceSecs")
      .optional((time) => readNumber(time, 0, "a number of seconds")),
  };
}

export function readMode(mode: Input): number {
  const kind = "an octal number such as 0o755";
  if (typeof mode.value !== "number") mode.expected(kind);
  // As decimal numbers these are modes that nobody wants.
  const decimal = [400, 444, 500, 555, 600, 640, 644, 660, 664, 666, 700, 750, 755, 775, 777, 1777];
  if (decimal.includes(mode.value)) mode.expected(kind, `write 0o${mode.value}`);
  return mode.integer(0, 0o7777, kind);
}

function entriesOf(record: Input): [string, Input][] {
  return record.optional((given) => given.entries()) ?? [];
}

function readNumber(number: Input, least: number, kind: string): number {
  const { value } = number;
  return typeof value === "number" && value >= least && value <= 2_000_000 ? value : number.expected(kind);
}

function readName(name: Input): string {
  if (kernel.isHostName(name.string())) return name.string();
  return name.expected("a host name", `use up to 64 letters, digits, ".", "_" and "-"`);
}

function readSize(size: Input): number {
  const isText = typeof size.value === "string" || typeof size.value === "number";
  return (isText && kernel.parseSize(String(size.value))) || size.expected(kernel.SIZE);
}

function readMemory(size: Input): number {
  if (readSize(size) < 6 << 20) size.fail("is less than 6 MiB", `give it a unit, as in "512m"`);
  return readSize(size);
}

function readNetworkMode(mode: Input): wire.NetworkMode {
  if (mode.value === "none") return { type: "none" };
  if (mode.value === "host") return { type: "shared", with: HARNESS };
  if (typeof mode.value !== "object") mode.expected(`"none", "host" or { service: "key" }`);
  return { type: "shared", with: mode.fields(["service"]).get("service").string() };
}

function readTmpfs(tmpfs: Input): wire.Tmpfs {
  const isShort = typeof tmpfs.value === "string";
  if (!isShort)
    tmpfs.fields(["target", "size", "mode", "uid", "gid", "exec", "readOnly"], { path: "target" });
  const target = isShort ? tmpfs : tmpfs.get("target");
  if (/^\/+$/.test(target.absolutePath())) target.fail("is the root", "give a folder below it");
  const id = (name: string): number => tmpfs.get(name).optional((given) => given.integer(0, LAST_ID)) ?? 0;
  return {
    target: target.absolutePath(),
    bytes: tmpfs.get("size").optional(readSize),
    mode: tmpfs
      .get("mode")
      .optional((mode) =>
        /^0*[0-7]{1,4}$/.test(`${mode.value}`) && typeof mode.value === "string"
          ? Number.parseInt(mode.value, 8)
          : readMode(mode),
      ),
    uid: id("uid"),
    gid: id("gid"),
    exec: tmpfs.get("exec").flag(),
    readOnly: tmpfs.get("readOnly").flag(),
  };
}

function readVolumesFrom(entry: Input): wire.VolumesFrom {
  if (typeof entry.value === "string") return { service: entry.string(), readOnly: false };
  entry.fields(["service", "readOnly"]);
  return { service: entry.get("service").string(), readOnly: entry.get("readOnly").flag() };
}

export function readUlimit([name, limit]: [string, Input]): wire.Ulimit {
  const isPair = typeof limit.value === "object";
  if (isPair) limit.fields(["soft", "hard"]);
  const { soft, hard } = kernel.checkUlimit(name, limit, (half) =>
    (isPair ? limit.get(half) : limit).integer(
      -1,
      Number.MAX_SAFE_INTEGER,
      "a whole number, or -1 for no limit",
    ),
  );
  return {
    resource: kernel.ULIMITS.indexOf(name),
    soft: soft < 0 ? null : soft,
    hard: hard < 0 ? null : hard,
  };
}

/** As in Docker, what is both added and dropped is there. */
function readCapabilities(service: Input): number[] | null {
  const read = (entry: Input): string => {
    const name = kernel.capabilityName(entry.string());
    if (name === "ALL" || kernel.CAPABILITIES.includes(name)) return name;
    return entry.fail("is no capability", suggest(name, kernel.CAPABILITIES, "capabilities"));
  };
  const dropped = service.get("capDrop").list(read);
  const added = service.get("capAdd").list((entry) => {
    if (kernel.GRANTABLE.includes(read(entry))) return read(entry);
    return entry.fail(`is ${read(entry)}, which would let the service change the host`, "remove it");
  });
  if (dropped.length + added.length === 0) return null;
  const kept = kernel.DEFAULT_CAPABILITIES.filter(
    (name) => !dropped.includes(name) && !dropped.includes("ALL"),
  );
  return kernel.CAPABILITIES.flatMap((name, number) => ([...kept, ...added].includes(name) ? number : []));
}

function readSysctl([name, value]: [string, Input]): [string, string] {
  if (!kernel.isOwnSysctl(name)) {
    value.fail("is a setting of the whole host", "give only net.*, fs.mqueue.* and those of System V IPC");
  }
  return [name, typeof value.value === "number" ? `${value.value}` : value.string()];
}
