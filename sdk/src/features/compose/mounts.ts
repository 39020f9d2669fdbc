/** A service's volumes, secrets and configs. */

import { posix } from "node:path";
import type { ServiceFile, Volume } from "../../api/types/environment";
import { suggest } from "../../core/source/problem";
import type { Field } from "./field";
import { HOW_TO_SET } from "./interpolate";
import type { ComposeModel } from "./model";
import type { SelectedService } from "./select";
import { inProject, kindOf } from "./text";

const MOUNT = { known: "type source target consistency bind volume", warned: "read_only tmpfs image" };
const BIND = { known: "create_host_path selinux", warned: "propagation recursive" };
const VOLUME = { known: "labels subpath", warned: "nocopy" };
const DECLARED_VOLUME = { known: "name labels driver", warned: "driver_opts external" };
const GRANT = { known: "source target mode", warned: "uid gid" };
const DECLARED_FILE = {
  known: "name labels file environment content external",
  warned: "driver driver_opts template_driver",
};

interface Mount {
  entry: Field;
  type: string;
  source: string | undefined;
  target: string;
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

function parseMount(entry: Field): Mount & { flags: string[] } {
  if (entry.value instanceof Map) {
    const [type, source] = [entry.get("type").text(), entry.get("source").word()];
    return { entry, type, source, target: absolute(entry, entry.get("target").text()), flags: [] };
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
    // These only set the time zone, so they are not worth a stopped run.
    if (/^\/etc\/(localtime|timezone)$/.test(source)) gaps.warn(key, "volumes.outside");
    else gaps.refuse(key, "volumes.outside", entry, `mounts ${source}, which is outside the project`);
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

export function readVolumes({ key, field }: SelectedService, model: ComposeModel): Volume[] {
  const { gaps } = model;
  const temporary = field
    .get("tmpfs")
    .items()
    .map((entry) => {
      const [target = "", ...flags] = entry.text().split(":");
      if (flags.length > 0) gaps.warn(key, "tmpfs.options");
      return {
        entry,
        type: "tmpfs",
        source: undefined,
        target: absolute(entry, target),
        flags: [] as string[],
      };
    });
  const mounts = lastByTarget([...field.get("volumes").items().map(parseMount), ...temporary]);
  return mounts.flatMap((mount): Volume[] => {
    const { entry, type, source, target, flags } = mount;
    if (entry.value instanceof Map) gaps.check(key, "volumes.", entry, MOUNT);
    gaps.check(key, "volumes.", entry.get("bind"), BIND);
    gaps.check(key, "volumes.", entry.get("volume"), VOLUME);
    for (const flag of flags.filter((flag) => !/^(|rw|z|Z|cached|delegated|consistent)$/.test(flag))) {
      gaps.warn(key, `volumes.${flag === "ro" ? "read_only" : flag}`);
    }
    entry
      .get("volume")
      .get("subpath")
      .optional((subpath) => gaps.refuse(key, "volumes.subpath", subpath));
    if (type === "bind")
      return readBind(key, { ...mount, source: source ?? entry.get("source").text() }, model);
    if (type !== "volume" && type !== "tmpfs") {
      gaps.refuse(key, "volumes.type", entry, `has the type "${type}", which is not supported`);
      return [];
    }
    if (source === undefined) return [{ target }];
    const volume = declared("volumes", source, entry, model);
    gaps.check(key, "volumes.", volume, DECLARED_VOLUME);
    if ((volume.get("driver").word() ?? "local") !== "local") gaps.warn(key, "volumes.driver");
    return [{ name: volume.get("name").word() ?? source, target }];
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
    if (["file", "environment", "content"].some((source) => origin.get(source).value !== null)) return true;
    model.gaps.refuse(key, `${kind}.external`, origin, `has no "file" or "environment" to take it from`);
    return false;
  });
}

/** A file is mounted, as Compose does it. Other content is written. */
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
        if (mode.value !== null) model.gaps.warn(key, `${kind}.mode`);
        found.volumes.push({ source: kindOf(file.path()) ? file.path() : file.file(), target });
        continue;
      }
      const content =
        variable.value === null ? origin.get("content").text() : model.variables.lookup(variable.text());
      if (content === undefined) return variable.fail(`is ${variable.value}, which is not set`, HOW_TO_SET);
      found.files.push({ path: target, content, mode: mode.optional(readMode) ?? 0o444 });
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
