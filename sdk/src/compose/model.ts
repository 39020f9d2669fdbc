/** Reads compose files into one model, as `docker compose config` does. */

import { dirname, join, resolve } from "node:path";
import { projectRoot } from "../source/frames";
import { suggest } from "../source/problem";
import { readDocuments } from "./document";
import { parseDotenv } from "./dotenv";
import type { Field } from "./field";
import type { Gaps } from "./gaps";
import { interpolate, type Scope } from "./interpolate";
import { longForm, merge, withoutResets } from "./merge";
import { kindOf, readText } from "./text";

export interface Model {
  top: Field;
  variables: Omit<Scope, "fail">;
  gaps: Gaps;
}

export function readModel(files: [string, ...string[]], envFiles: string[] | null, gaps: Gaps): Model {
  const folder = dirname(files[0]);
  const given = new Map(Object.entries({ ...process.env, PWD: resolve(projectRoot, folder) }));
  const saved = new Map<string, string>();
  const unset = (name: string): void => gaps.unset(name);
  const variables = { lookup: (name: string) => given.get(name) ?? saved.get(name), unset };
  for (const file of envFiles ?? [join(folder, ".env")].filter((path) => kindOf(path) === "file")) {
    for (const [name, value] of parseDotenv(readText(file), file, variables)) saved.set(name, value);
  }

  const read = (file: string, base: string): Field[] => {
    const expand = (text: Field): string => {
      const value = interpolate(text.text(), { ...variables, fail: (...why) => text.fail(...why) });
      if (text.origin.name === "name") saved.set("COMPOSE_PROJECT_NAME", value);
      return value;
    };
    return readDocuments(file, base, expand);
  };

  const extended = (top: Field, key: string, above: string[]): Field => {
    const service = longForm(top.get("services").get(key));
    const link = service.get("extends");
    if (link.value === null) return service;
    const id = `${top.origin.location.file} ${key}`;
    if (above.includes(id)) link.fail("makes a cycle", "remove one of its links");
    const file = link.get("file").optional((field) => field.file());
    const [home = top] = file === undefined ? [] : read(file, dirname(file));
    const [name, names] = [
      link.get("service").text(),
      home
        .get("services")
        .entries()
        .map(([name]) => name),
    ];
    if (!names.includes(name))
      link.fail(`names "${name}", which is no service`, suggest(name, names, "services"));
    return merge(withoutResets(extended(home, name, [...above, id])), service, `services/${key}`);
  };

  const tops = files
    .flatMap((file) => read(file, folder))
    .map((top) => {
      const services = top.get("services");
      const resolved = services.entries().map(([key]) => [key, extended(top, key, [])] as const);
      return top.with(new Map([...top.entries(), ["services", services.with(new Map(resolved))]]));
    });
  const [first, ...later] = tops;
  if (!first) return gaps.call.fail(`found nothing in ${files[0]}`, `give it "services"`);
  const top = later.reduce((base, over) => withoutResets(merge(base, over, "")), withoutResets(first));
  return { top, variables, gaps };
}
