/** `include`: other compose projects, each with a folder and variables of its own. */

import { dirname } from "node:path";
import type { Field } from "./field";
import type { Gaps } from "./gaps";
import type { VariableScope } from "./interpolate";
import { merge } from "./merge";

const INCLUDE = { known: "path project_directory env_file" };
const RESOURCES = ["services", "volumes", "networks", "secrets", "configs", "models"];

export interface ProjectFiles {
  files: string[];
  /** Where relative paths start. */
  folder: string;
  /** Null for the `.env` in that folder, if there is one. */
  envFiles: string[] | null;
}

interface Included {
  top: Field;
  variables: Pick<VariableScope, "lookup">;
}

/** `includers` are the file that `top` is from, and those that include it. */
export function readIncludes(top: Field, includers: string[], gaps: Gaps): ProjectFiles[] {
  if (gaps.isIgnored(null, "include")) return [];
  return top
    .get("include")
    .items()
    .map((entry) => {
      if (entry.value instanceof Map) gaps.check(null, "include.", entry, INCLUDE);
      const paths = entry.value instanceof Map ? entry.get("path") : entry;
      const files = paths.oneOrMore().map((path) => {
        if (/^(\w+:\/\/|git@|github\.com\/)/.test(path.text())) {
          path.fail("is a URL, which is not supported", "put a copy of that file in the project");
        }
        if (includers.includes(path.file())) path.fail("makes a cycle", "remove one of its links");
        return path.file();
      });
      const [first = paths.expected("a path")] = files;
      const given = entry.get("env_file").oneOrMore();
      const envFiles = given.filter((file) => file.value !== "/dev/null").map((file) => file.file());
      const folder = entry.get("project_directory").optional((field) => field.path()) ?? dirname(first);
      return { files, folder, envFiles: given.length > 0 ? envFiles : null };
    });
}

/** As in Compose, the including file overrides what it includes, and an earlier include a later. */
export function withIncluded(top: Field, included: Included[]): Field {
  const sections = new Map(top.entries().filter(([key]) => key !== "include"));
  for (const project of included) {
    for (const section of RESOURCES.filter((name) => project.top.get(name).value !== null)) {
      const own = new Map(sections.get(section)?.entries());
      for (const [name, written] of project.top.get(section).entries()) {
        const [field, over] = [section === "services" ? filled(written, project) : written, own.get(name)];
        // Two includes may lead to one file, whose lists must not be joined to themselves.
        if (over && Bun.deepEquals(plain(over), plain(field))) continue;
        own.set(name, over ? merge(field, over, `${section}/${name}`) : field);
      }
      sections.set(section, (sections.get(section) ?? project.top.get(section)).with(own));
    }
  }
  return top.with(sections);
}

/** A name with no value takes that of its own project's variable. */
function filled(service: Field, { variables }: Included): Field {
  const environment = service.get("environment");
  if (environment.value === null) return service;
  const values = environment
    .entries()
    .map(([name, field]) => [name, field.with(field.value ?? variables.lookup(name) ?? null)] as const);
  return service.with(new Map([...service.entries(), ["environment", environment.with(new Map(values))]]));
}

function plain({ value }: Field): unknown {
  if (value instanceof Map) return Object.fromEntries([...value].map(([key, field]) => [key, plain(field)]));
  return Array.isArray(value) ? value.map(plain) : value;
}
