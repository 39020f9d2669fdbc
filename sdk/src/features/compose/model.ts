/** Reads compose files into one model, as `docker compose config` does. */

import { dirname, join, resolve } from "node:path";
import { projectRoot } from "../../core/source/frames";
import { suggest } from "../../core/source/problem";
import { readDocuments } from "./document";
import { parseDotenv } from "./dotenv";
import { Field } from "./field";
import type { Gaps } from "./gaps";
import { type ProjectFiles, readIncludes, withIncluded } from "./include";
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

/** Includes of includes can multiply without end. */
const DEEPEST = 10;

/** For a file of variables that may be missing. */
export function isThere(file: string, gaps: Gaps): boolean {
  if (isStrayLink(file)) gaps.note(`${file} is not read, since it is ${STRAY_LINK}`);
  return kindOf(file) === "file";
}

export function readModel(files: [string, ...string[]], envFiles: string[] | null, gaps: Gaps): ComposeModel {
  const folder = dirname(files[0]);
  const given = new Map(Object.entries(process.env).filter((pair) => !TRUST.test(pair.join("="))));
  given.set("PWD", resolve(projectRoot, folder));
  const variableFiles = new Set<string>();
  const outer = { lookup: (name: string) => given.get(name), unset: (name: string) => gaps.unset(name) };
  const project = readProject({ files, folder, envFiles }, outer, [], { gaps, variableFiles });
  return { ...project, variableFiles, gaps };
}

/** `above` are the files that include this project. Their variables win over its own. */
function readProject(
  { files, folder, envFiles }: ProjectFiles,
  outer: ComposeModel["variables"],
  above: string[],
  shared: Pick<ComposeModel, "gaps" | "variableFiles">,
): Pick<ComposeModel, "top" | "variables"> {
  const [{ gaps }, { unset }, saved] = [shared, outer, new Map<string, string>()];
  const variables = { lookup: (name: string) => outer.lookup(name) ?? saved.get(name), unset };
  for (const file of envFiles ?? [join(folder, ".env")].filter((file) => isThere(file, gaps))) {
    parseDotenv(readText(file), file, outer, saved);
    shared.variableFiles.add(file);
  }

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

  const complete = (written: Field): Field => {
    const includers = [...above, written.origin.location.file];
    if (includers.length > DEEPEST) written.fail(`is included ${DEEPEST} deep`, "include it more directly");
    const included = readIncludes(written, includers, gaps).map((project) =>
      readProject(project, variables, includers, shared),
    );
    const top = withIncluded(mapServices(written, longForm), included);
    return mapServices(top, (_, key) => {
      const service = extended(top, key, []);
      return service.with(new Map(service.entries().filter(([name]) => name !== "extends")));
    });
  };

  const [first, ...later] = files.flatMap((file) => read(file, folder)).map(complete);
  if (!first) return gaps.call.fail(`found nothing in ${files[0]}`, `give it "services"`);
  const top = later.reduce((base, over) => withoutResets(merge(base, over, "")), withoutResets(first));
  return { top, variables };
}

function mapServices(top: Field, change: (service: Field, key: string) => Field): Field {
  const services = top.get("services");
  const changed = services.entries().map(([key, service]) => [key, change(service, key)] as const);
  return top.with(new Map([...top.entries(), ["services", services.with(new Map(changed))]]));
}
