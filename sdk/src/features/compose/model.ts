/** Reads compose files into one model, as `docker compose config` does. */

import { dirname, join, resolve } from "node:path";
import { projectRoot } from "../../core/source/frames";
import { suggest } from "../../core/source/problem";
import { readDocuments } from "./document";
import { parseDotenv } from "./dotenv";
import { Field } from "./field";
import type { Gaps } from "./gaps";
import { interpolate, type VariableScope } from "./interpolate";
import { longForm, merge, withoutResets } from "./merge";
import { isStrayLink, kindOf, readText, STRAY_LINK } from "./text";

export interface ComposeModel {
  top: Field;
  variables: Omit<VariableScope, "fail">;
  /** The files that variables were read from. */
  variableFiles: Set<string>;
  gaps: Gaps;
}

/** The runner gives these to a fork's harness, but not to the load that defines the services. */
const TRUST =
  /^(NODE_EXTRA_CA_CERTS|DENO_CERT|SSL_CERT_FILE|(REQUESTS|CURL|AWS)_CA_BUNDLE|GRPC_DEFAULT_SSL_ROOTS_FILE_PATH)=\/etc\/(forkspec\/ca\.pem|ssl\/certs\/ca-certificates\.crt)$/;

/** For a file of variables that may be missing. */
export function isThere(file: string, gaps: Gaps): boolean {
  if (isStrayLink(file)) gaps.note(`${file} is not read, since it is ${STRAY_LINK}`);
  return kindOf(file) === "file";
}

export function readModel(files: [string, ...string[]], envFiles: string[] | null, gaps: Gaps): ComposeModel {
  const folder = dirname(files[0]);
  const given = new Map(Object.entries(process.env).filter((pair) => !TRUST.test(pair.join("="))));
  given.set("PWD", resolve(projectRoot, folder));
  const saved = new Map<string, string>();
  const unset = (name: string): void => gaps.unset(name);
  const outer = { lookup: (name: string) => given.get(name), unset };
  const variables = { lookup: (name: string) => given.get(name) ?? saved.get(name), unset };
  const sources = envFiles ?? [join(folder, ".env")].filter((file) => isThere(file, gaps));
  for (const file of sources) parseDotenv(readText(file), file, outer, saved);

  const read = (file: string, base: string): Field[] => {
    const expand = (text: Field): Field => {
      const origin = { ...text.origin };
      const value = interpolate(text.text(), {
        lookup: variables.lookup,
        unset(name) {
          origin.unset ??= name;
          unset(name);
        },
        fail: (...why) => text.fail(...why),
      });
      if (text.origin.name === "name") saved.set("COMPOSE_PROJECT_NAME", value);
      return new Field(value, origin);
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
    const [name, names] = [link.get("service").text(), home.get("services").keys()];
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
  return { top, variables, variableFiles: new Set(sources), gaps };
}
