/** Reads `services`, where each group stands for its members. */

import { Input } from "../../core/source/input";
import { SuiteError, suggest } from "../../core/source/problem";
import type * as wire from "../../core/wire";
import type { Service } from "../types/environment";
import { replicate } from "./network";
import { readService } from "./service";

export interface ReadService {
  definition: Service;
  wire: wire.Service;
}

/** One key of `services`. */
interface ServicesKey {
  input: Input;
  members: ReadService[];
  /** What stands for all the members in another service's `dependsOn`. */
  names: string[];
}

/** The key of a member that is not the group's main one. */
export function memberKey(group: string, member: string): string {
  return `${group}-${member}`;
}

export function readServices(services: Input): ReadService[] {
  const entries = services.entries().map(([key, input]): ServicesKey => {
    if (input.get("services").value !== undefined)
      return readGroup(key, input.ownedBy(`service group "${key}"`));
    return {
      input,
      members: [{ definition: input.value as Service, wire: readService(key, input) }],
      names: [],
    };
  });
  for (const entry of entries) {
    entry.members = entry.members.flatMap(({ definition, wire }) =>
      replicate(wire, definition.replicas).map((replica) => ({ definition, wire: replica })),
    );
  }
  checkNames(entries);
  for (const entry of entries) {
    const expand = (name: string): string[] => {
      const group = entries.find((other) => other !== entry && other.names.includes(name));
      return group ? group.members.map(({ wire }) => wire.name) : [name];
    };
    for (const { wire } of entry.members) wire.dependsOn = wire.dependsOn.flatMap(expand);
  }
  const all = entries.flatMap(({ members }) => members);
  const containers = (name: string): string[] =>
    all.filter(({ wire }) => wire.network?.replicaOf === name).map(({ wire }) => wire.name);
  for (const { wire } of all) {
    wire.dependsOn = wire.dependsOn.flatMap((name) =>
      containers(name).length > 0 ? containers(name) : name,
    );
  }
  return all;
}

function readGroup(key: string, group: Input): ServicesKey {
  group.fields(["services", "main", "helpers", "alias"]);
  const define = group.get("services");
  if (typeof define.value !== "function") define.expected("a function", "write services: (key) => ({ ... })");
  if (group.get("main").value === undefined) {
    group.get("main").expected("a string", `name the member that "${key}" itself stands for`);
  }
  const main = group.get("main").string();
  const helpers = group.get("helpers").optional((field) => field.callback<Service["helpers"]>());
  const alias = group.get("alias").optional((field) => field.string());

  const asked = new Set<string>();
  const keyOf = (member: string): string => {
    asked.add(member);
    return member === main ? key : memberKey(key, member);
  };
  const { location } = group;
  const defined = define.callback<(key: typeof keyOf) => unknown>()(keyOf);
  const inputs = Input.argument(
    `the result of "services" in group "${key}"`,
    defined,
    () => location,
  ).entries();
  const names = inputs.map(([name]) => name);
  if (names.length === 0) define.fail("gives no service", "add one");
  for (const name of [main, ...asked].filter((name) => !names.includes(name))) {
    group.fail(`has no member "${name}"`, suggest(String(name), names, "members"));
  }

  const members = inputs.map(([name, input]): ReadService => {
    const wire = { ...readService(keyOf(name), input), location };
    const definition = input.value as Service;
    if (name !== main || !helpers) return { definition, wire };
    if (definition.helpers) group.fail(`has "helpers", and so has its main member`, "keep one of them");
    return { definition: { ...definition, helpers }, wire };
  });
  return { input: group, members, names: alias === null || alias === key ? [key] : [key, alias] };
}

function checkNames(entries: ServicesKey[]): void {
  const taken = new Map<string, string>();
  for (const { input, members, names } of entries) {
    for (const name of new Set([
      ...members.flatMap(({ wire }) => [wire.name, wire.network?.replicaOf ?? wire.name]),
      ...names,
    ])) {
      const twin = taken.get(name.toLowerCase());
      if (twin === name) {
        const help = `rename one: a group takes its alias, its key, and "<key>-<member>" for its members`;
        throw new SuiteError(`two services or groups are named "${name}"`, help, input.location);
      }
      if (twin) input.fail(`has the same hostname as "${twin}"`, "rename one: hostnames ignore case");
      taken.set(name.toLowerCase(), name);
    }
  }
}
