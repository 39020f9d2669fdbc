/** A service's volumes, tmpfs mounts, secrets and configs. */

import { posix } from "node:path";
import { parseSize, SIZE } from "../../api/define/kernel";
import type { ContainerOptions, Tmpfs } from "../../api/types/container";
import type { ServiceFile, Volume } from "../../api/types/environment";
import { suggest } from "../../core/source/problem";
import type { Field } from "./field";
import { HOW_TO_SET } from "./interpolate";
import type { ComposeModel } from "./model";
import type { SelectedService } from "./select";
import { inProject, kindOf } from "./text";

const MOUNT = { known: "type source target consistency bind volume read_only tmpfs image" };
/** Nothing is mounted below a bind mount later, so it has nothing to pass on. */
const BIND = { known: "create_host_path selinux propagation recursive" };
const VOLUME = { known: "labels subpath nocopy" };
const FLAGS = /^(|r[ow]|z|Z|cached|delegated|consistent|nocopy|r?(shared|slave|private))$/;
const TMPFS_FLAGS =
  /^(|defaults|r[ow]|(no)?(exec|suid|dev|mand|(dir|rel|strict)?atime)|a?sync|dirsync|r?(private|shared|slave)|(size|mode|uid|gid|nr_inodes|nr_blocks|mpol)=.+)$/;
/** A service that mounts one of these wants the host's, whether or not this host has it. */
const HOSTS_OWN =
  /^(\/+$|\/(dev|proc|sys|run|var\/run|var\/lib\/docker|lib\/modules)(\/|$)|[a-z]:|.*\.sock$)/i;
/** An external volume starts empty, as one that was just created does. */
const DECLARED_VOLUME = { known: "name labels driver driver_opts external" };
const GRANT = { known: "source target mode uid gid" };
const DECLARED_FILE = {
  known: "name labels file environment content external driver driver_opts template_driver",
};

interface Mount {
  entry: Field;
  type: string;
  source: string | undefined;
  target: string;
  flags: string[];
}

export function readSize(size: Field): number {
  return parseSize(size.text()) ?? size.expected(SIZE);
}

function absolute(entry: Field, target: string): string {
  if (!target.startsWith("/")) entry.fail(`has the target "${target}"`, `begin it with "/"`);
  return posix.resolve(target);
}

/** An override file's entry replaces an earlier one for the same target. */
function lastByTarget<T extends { target: string }>(entries: T[]): T[] {
  return [...new Map(entries.map((entry) => [entry.target, entry])).values()];
}

function declared(kind: string, name: string, user: Field, { top }: ComposeModel): Field {
  const names = top.get(kind).keys();
  if (names.includes(name)) return top.get(kind).get(name);
  const help = names.length > 0 ? suggest(name, names, kind) : `add it under the file's own "${kind}"`;
  return user.fail(`uses "${name}", which is not among the file's ${kind}`, help);
}

function parseMount(entry: Field): Mount {
  if (entry.value instanceof Map) {
    const [type, source] = [entry.get("type").text(), entry.get("source").word()];
    const flags = [
      entry.get("read_only").flag() && "ro",
      entry.get("volume").get("nocopy").flag() && "nocopy",
    ];
    const target = absolute(entry, entry.get("target").text());
    return { entry, type, source, target, flags: flags.filter((flag) => flag !== false) };
  }
  // The colon of a Windows drive separates nothing.
  const parts = entry.text().split(/(?<!^[a-z](?=:\\)):/i);
  const [source, target = "", flags = ""] = parts.length === 1 ? [undefined, ...parts] : parts;
  if (parts.length > 3 || source === "") entry.fail(`is "${entry.value}"`, "write SOURCE:TARGET");
  const type = /^([./~]|.:)/.test(source ?? "") ? "bind" : "volume";
  return { entry, type, source, target: absolute(entry, target), flags: flags.split(",") };
}

function readBind(key: string, { entry, source = "", target }: Mount, { gaps }: ComposeModel): Volume[] {
  const path = inProject(entry.origin.folder, source);
  if (path === null) {
    // The first two only set the time zone, which is UTC on a CI machine. The last gives room.
    if (/^\/(etc\/(localtime|timezone)|dev\/shm\/?)$/.test(source)) return [];
    // Docker makes a folder that is missing, and only the runner can see whether it is.
    const isMade = !HOSTS_OWN.test(source) && entry.get("bind").get("create_host_path").flag(true);
    if (isMade && !gaps.isIgnored(key, "volumes.outside")) {
      const outside = posix.join(/^[~/]/.test(source) ? "" : entry.origin.folder, source, ".");
      return [{ name: outside, outside, target }];
    }
    gaps.refuse(key, "volumes.outside", entry, `mounts ${source}, which is outside the project`);
    return [];
  }
  // The name lets services that mount the same path see each other's writes.
  if (kindOf(path)) return [{ name: `./${path}`, source: path, target }];
  if (!entry.get("bind").get("create_host_path").flag(true)) {
    entry.fail(`mounts ${path}, which is not there`, "create it, or correct the path");
  }
  gaps.note(`${path} is not there, so service "${key}" gets a new volume at ${target}`);
  return [{ name: `./${path}`, target }];
}

/** Those of `volumes` and of `tmpfs`. */
function mountsOf(service: Field): Mount[] {
  const temporary = service
    .get("tmpfs")
    .items()
    .map((entry): Mount => {
      const [target = "", ...options] = entry.text().split(":");
      const flags = options.join(":").split(",");
      return { entry, type: "tmpfs", source: undefined, target: absolute(entry, target), flags };
    });
  return lastByTarget([...service.get("volumes").items().map(parseMount), ...temporary]);
}

export function sharesHostsShm(service: Field): boolean {
  return mountsOf(service).some(({ source, target }) => target === "/dev/shm" && source?.startsWith(target));
}

export function readTmpfs({ key, field }: SelectedService, { gaps }: ComposeModel): Tmpfs[] {
  const read = ({ entry, target, flags }: Mount): Tmpfs => {
    if (entry.value instanceof Map) {
      const options = gaps.isIgnored(key, "volumes.tmpfs") ? entry.with(null) : entry.get("tmpfs");
      gaps.check(key, "volumes.tmpfs.", options, { known: "size mode" });
      const mode = options.get("mode").optional(readMode) || undefined;
      const size = options.get("size").optional(readSize) || undefined;
      return { target, size, mode: mode?.toString(8), readOnly: flags.includes("ro") };
    }
    if (gaps.isIgnored(key, "tmpfs.options")) return { target };
    const unknown = flags.find((flag) => !TMPFS_FLAGS.test(flag));
    if (unknown) entry.fail(`has the option "${unknown}"`, "use size, mode, uid, gid, exec or ro");
    const value = (name: string, form: RegExp): string | undefined => {
      const found = flags.findLast((flag) => flag.startsWith(`${name}=`))?.slice(name.length + 1);
      if (found === undefined || form.test(found)) return found;
      return entry.fail(`has ${name}=${found}`, "write it like size=64m,mode=1777,uid=1000");
    };
    const isLast = (flag: string, opposite: string): boolean =>
      flags.lastIndexOf(flag) > flags.lastIndexOf(opposite);
    return {
      target,
      // A share of the host's memory is as good as no limit.
      size: parseSize(value("size", /^\d+([kmgt]|%)?$/i) ?? "") || undefined,
      mode: value("mode", /^0*[0-7]{1,4}$/),
      uid: Number(value("uid", /^\d{1,9}$/) ?? 0),
      gid: Number(value("gid", /^\d{1,9}$/) ?? 0),
      exec: isLast("exec", "noexec"),
      readOnly: isLast("ro", "rw"),
    };
  };
  return mountsOf(field)
    .filter(
      ({ type, entry }) => type === "tmpfs" && (entry.value instanceof Map || !gaps.isIgnored(key, "tmpfs")),
    )
    .map(read);
}

export function readVolumes({ key, field }: SelectedService, model: ComposeModel): Volume[] {
  const { gaps } = model;
  return mountsOf(field).flatMap((mount): Volume[] => {
    const { entry, type, source, flags } = mount;
    if (entry.value instanceof Map) gaps.check(key, "volumes.", entry, MOUNT);
    if (type === "tmpfs") return [];
    gaps.check(key, "volumes.", entry.get("bind"), BIND);
    gaps.check(key, "volumes.", entry.get("volume"), VOLUME);
    for (const flag of flags.filter(
      (given) => !FLAGS.test(given) && !gaps.isIgnored(key, `volumes.${given}`),
    )) {
      entry.fail(`has the option "${flag}"`, "use ro, rw or nocopy");
    }
    if (type !== "volume" && type !== "bind") {
      gaps.refuse(key, "volumes.type", entry, `has the type "${type}", which is not supported`);
      return [];
    }
    const has = (flag: string, name: string): true | undefined =>
      (flags.includes(flag) && !gaps.isIgnored(key, `volumes.${name}`)) || undefined;
    const found =
      type === "bind"
        ? readBind(key, { ...mount, source: source ?? entry.get("source").text() }, model)
        : readNamed(key, mount, model);
    const subpath = gaps.unlessIgnored(key, "volumes.subpath", entry.at("volume.subpath")).word();
    return found.map((volume) => ({
      ...volume,
      subpath,
      readOnly: has("ro", "read_only"),
      noCopy: has("nocopy", "nocopy"),
    }));
  });
}

function readNamed(key: string, mount: Mount, model: ComposeModel): Volume[] {
  const [{ entry, source, target }, { gaps }] = [mount, model];
  if (source === undefined) return [{ target, rootOwned: true }];
  const volume = declared("volumes", source, entry, model);
  gaps.check(key, "volumes.", volume, DECLARED_VOLUME);
  const [driver, options] = [volume.get("driver"), volume.get("driver_opts")];
  if ((driver.word() ?? "local") !== "local") {
    gaps.refuse(key, "volumes.driver", driver, `is "${driver.word()}", whose data is not in the project`);
  } else if (options.keys().length > 0 && !gaps.isIgnored(key, "volumes.driver_opts")) {
    const device = options.get("device");
    if (/(^|,)r?bind(,|$)/.test(options.get("o").word() ?? "")) {
      return readBind(key, { ...mount, entry: device, source: device.text() }, model);
    }
    if (options.get("type").word() !== "tmpfs" && device.value !== null) {
      gaps.refuse(key, "volumes.driver_opts", options, "mounts something that is not in the project");
    }
  }
  const name = volume.get("name").word() ?? volume.get("external").get("name").word() ?? source;
  // Whoever makes an external volume, or gives one options, may also give it an owner.
  const isPlain = options.keys().length === 0 && /^(null|false)$/.test(String(volume.get("external").value));
  return [{ name, target, rootOwned: isPlain }];
}

export function readVolumesFrom(
  list: Field,
  { key }: SelectedService,
  all: SelectedService[],
  { gaps }: ComposeModel,
): ContainerOptions["volumesFrom"] {
  return list.items().flatMap((entry) => {
    const [, isContainer, name, access] = /^(container:)?(.*?)(?::(r[ow]))?$/s.exec(entry.text()) ?? [];
    const other = all.find(
      (one) => (isContainer ? one.field.get("container_name").word() : one.key) === name,
    );
    if (other) return { service: other.key, readOnly: access === "ro" };
    gaps.refuse(key, "volumes_from", entry, `names "${name}", which is no service that runs`);
    return [];
  });
}

export interface Grant {
  entry: Field;
  target: string;
  /** The entry of the file's own `secrets` or `configs`. */
  origin: Field;
}

/** The secrets or configs that `list` names. `place` gives the target for a name. */
export function readGrants(
  key: string,
  kind: "secrets" | "configs",
  list: Field,
  model: ComposeModel,
  place: (name: string) => string,
): Grant[] {
  const grants = list.items().map((entry) => {
    if (entry.value instanceof Map) model.gaps.check(key, `${kind}.`, entry, GRANT);
    const name = (entry.value instanceof Map ? entry.get("source") : entry).text();
    return {
      entry,
      target: place(entry.get("target").word() ?? name),
      origin: declared(kind, name, entry, model),
    };
  });
  return lastByTarget(grants).filter(({ origin }) => {
    model.gaps.check(key, `${kind}.`, origin, DECLARED_FILE);
    origin
      .get("template_driver")
      .optional((driver) => model.gaps.refuse(key, `${kind}.template_driver`, driver));
    if (["file", "environment", "content"].some((source) => origin.get(source).value !== null)) return true;
    model.gaps.refuse(key, `${kind}.external`, origin, `has no "file" or "environment" to take it from`);
    return false;
  });
}

/** As in Compose, a file is mounted as it is. Other content is written, with its owner and mode. */
export function readSecrets(
  { key, field }: SelectedService,
  model: ComposeModel,
): { volumes: Volume[]; files: ServiceFile[] } {
  const found = { volumes: [] as Volume[], files: [] as ServiceFile[] };
  for (const [kind, folder] of [
    ["secrets", "/run/secrets"],
    ["configs", "/"],
  ] as const) {
    const grants = readGrants(key, kind, field.get(kind), model, (name) => posix.resolve(folder, name));
    for (const { entry, target, origin } of grants) {
      const [file, variable, mode] = [origin.get("file"), origin.get("environment"), entry.get("mode")];
      if (file.value !== null) {
        found.volumes.push({
          source: kindOf(file.path()) ? file.path() : file.file(),
          target,
          readOnly: true,
        });
        continue;
      }
      const content =
        variable.value === null ? origin.get("content").text() : model.variables.lookup(variable.text());
      if (content === undefined) return variable.fail(`is ${variable.value}, which is not set`, HOW_TO_SET);
      const id = (name: string): string =>
        (!model.gaps.isIgnored(key, `${kind}.${name}`) && entry.get(name).word()) || "0";
      const owner = `${id("uid")}:${id("gid")}`;
      found.files.push({ path: target, content, mode: mode.optional(readMode) ?? 0o444, owner });
    }
  }
  return found;
}

function readMode(mode: Field): number {
  const value = Number(mode.origin.isNumber ? mode.text() : `0o${mode.text()}`);
  return Number.isInteger(value) && value >= 0 && value <= 0o7777
    ? value
    : mode.expected("a mode such as 0440");
}
