/** A service's `image`, `build`, `platform` and `pull_policy`. */

import type { BuildOptions, Image, Pull } from "../../api/types/image";
import { SuiteError, suggest } from "../../core/source/problem";
import { readUlimit } from "./container";
import { parseSeconds } from "./duration";
import type { Field } from "./field";
import type { ComposeModel } from "./model";
import { readGrants, readSize } from "./mounts";
import { readExtraHosts } from "./resolver";
import { inProject, kindOf } from "./text";

interface Owner {
  key: string;
  field: Field;
}

/** `entitlements` and `privileged` only allow a flag of RUN, which answers for itself. */
const BUILD = {
  known: `context dockerfile dockerfile_inline args target secrets additional_contexts ssh extra_hosts network
    no_cache no_cache_filter platforms pull shm_size ulimits tags
    labels cache_from cache_to provenance sbom entitlements privileged isolation`,
};
const NAME = /^\w[\w.:/-]*$/;

/** A name with no value takes the variable's, or else is left out. */
export function readVariables(field: Field, { variables }: ComposeModel): [string, string | undefined][] {
  return field
    .entries()
    .map(([name, value]) => [name, value.value === null ? variables.lookup(name) : value.text()]);
}

/** The last entry for a name counts. */
export function defined(
  entries: [string, string | undefined][],
  { gaps }: ComposeModel,
): Record<string, string> {
  const last = [...new Map(entries)];
  for (const [name, value] of last) if (value === undefined) gaps.leftOut(name);
  return Object.fromEntries(last.filter((entry): entry is [string, string] => entry[1] !== undefined));
}

/** Nothing, if the suite lists that key in `ignore`. */
function wanted({ key, field }: Owner, path: string, { gaps }: ComposeModel): Field {
  return gaps.unlessIgnored(key, path, field.at(path));
}

export function readImage(service: Owner, model: ComposeModel): Image {
  const image = readOwn(service, model, []);
  if (image.type !== "dockerfile") return image;
  // Only the Dockerfile, with its arguments, can tell which of these it names.
  const quiet = { ...model, gaps: model.gaps.unreported() };
  const tagged = [...builders(model)].flatMap(([tag, builder]) => {
    try {
      return [[tag, readBuild(builder, quiet, [])] as const];
    } catch (error) {
      // Its own service reports that, if it runs. Compose doesn't build one that is off.
      if (error instanceof SuiteError) return [];
      throw error;
    }
  });
  const hasOthers = tagged.some(([, other]) => JSON.stringify(other) !== JSON.stringify(image));
  return hasOthers ? { ...image, tagged: Object.fromEntries(tagged) } : image;
}

/** The services that build an image, by its tags. */
function builders({ top }: ComposeModel): Map<string, Owner> {
  const services = top
    .get("services")
    .entries()
    .filter(([, field]) => field.get("build").value !== null);
  const tagged = services.flatMap(([key, field]) =>
    [field.get("image"), ...field.get("build").get("tags").items()]
      .map((tag) => shortest(tag.word() ?? ""))
      .filter((tag) => NAME.test(tag))
      .map((tag) => [tag, { key, field }] as const),
  );
  return new Map(tagged.filter(([tag], index) => tagged.findIndex(([other]) => other === tag) === index));
}

function shortest(reference: string): string {
  return reference.replace(/^(docker\.io\/)?(library\/)?|:latest$/g, "");
}

/** `waiting` are the services whose builds need this image. */
function readOwn(service: Owner, model: ComposeModel, waiting: string[]): Image {
  const { key, field } = service;
  wanted(service, "platform", model).optional((platform) =>
    checkPlatforms(key, "platform", [platform], model),
  );
  const pull = readPullPolicy(service, model);
  if (field.get("build").value !== null) return readBuild(service, model, waiting);
  if (field.get("image").value === null) field.fail(`has neither "image" nor "build"`, "add one");
  const reference = field.get("image").word() ?? field.get("image").fail("is empty", "name an image");
  // One service may run the image that another builds.
  const builder = builders(model).get(shortest(reference));
  return builder
    ? readBuild(builder, model, waiting)
    : { type: "registry", reference, ...(pull && { pull }) };
}

/** One of them must be this machine's, since nothing is emulated. */
function checkPlatforms(key: string, name: string, platforms: Field[], { gaps }: ComposeModel): void {
  const [own, other] = process.arch === "arm64" ? ["arm64", "aarch64"] : ["amd64", "x86[_-]64"];
  const isOwn = new RegExp(`^(linux|(linux/)?(${own}|${other})(/\\w+)?)?$`, "i");
  const [first] = platforms;
  if (!first || platforms.some((platform) => isOwn.test(platform.text()))) return;
  gaps.refuse(key, name, first, `is ${first.text()}, and this machine is linux/${own}`);
}

function readPullPolicy(service: Owner, model: ComposeModel): Pull | undefined {
  const field: Field = wanted(service, "pull_policy", model);
  const policy = field.word() ?? "missing";
  if (policy === "always" || policy === "never") return policy;
  if (["missing", "if_not_present", "build"].includes(policy)) return undefined;
  const refresh = wanted(service, "pull_refresh_after", model).word() ?? "0s";
  const period =
    new Map(Object.entries({ daily: "1d", weekly: "1w", refresh })).get(policy) ??
    /^every_(.+)/.exec(policy)?.[1];
  const secs = period === undefined ? undefined : parseSeconds(period);
  if (secs === undefined) field.expected("always, never, missing, build, daily, weekly or such as every_12h");
  return { afterSecs: Math.round(secs) };
}

function readContexts(service: Owner, model: ComposeModel, waiting: string[]): [string, string | Image][] {
  const services = model.top.get("services");
  const read = (given: Field): (string | Image)[] => {
    const [, kind, name = ""] =
      /^(service:|docker-image:\/\/|[\w-]+:\/\/|git@|target:)(.*)/.exec(given.text()) ?? [];
    if (kind === "docker-image://") return [{ type: "registry", reference: name }];
    if (kind === "service:") {
      if (!services.keys().includes(name))
        given.fail("names no service", suggest(name, services.keys(), "services"));
      if ([...waiting, service.key].includes(name)) given.fail("makes a cycle", "remove one of its links");
      return [readOwn({ key: name, field: services.get(name) }, model, [...waiting, service.key])];
    }
    if (kind === undefined) return [readFolder(given)];
    const complaint = "is not supported: it is no folder, service: or docker-image://";
    model.gaps.refuse(service.key, "build.additional_contexts", given, complaint);
    return [];
  };
  const contexts = wanted(service, "build.additional_contexts", model).entries();
  return contexts.flatMap(([name, given]) =>
    read(given).map((context): [string, string | Image] => [name, context]),
  );
}

function readFolder(given: Field): string {
  const folder = given.path();
  if (kindOf(folder) !== "folder") given.fail(`names ${folder}, which is not a folder`, "correct the path");
  return folder;
}

function readSteps(service: Owner, model: ComposeModel): BuildOptions {
  const get = (name: string): Field => wanted(service, `build.${name}`, model);
  const network = get("network").word() ?? "default";
  if (!["default", "host", "none"].includes(network))
    model.gaps.refuse(service.key, "build.network", get("network"));
  const stages = get("no_cache_filter").optional((field) =>
    Array.isArray(field.value) ? field.texts() : [field.text()],
  );
  return {
    pull: get("pull").flag() ? "always" : undefined,
    noCache: get("no_cache").flag() || stages,
    offline: network === "none" || undefined,
    hostNetwork: network === "host" || undefined,
    extraHosts: get("extra_hosts").optional(readExtraHosts),
    shmSize: get("shm_size").optional(readSize) || undefined,
    ulimits: get("ulimits").optional((limits) => Object.fromEntries(limits.entries().map(readUlimit))),
  };
}

function readBuild(service: Owner, model: ComposeModel, waiting: string[]): Image {
  const [key, build] = [service.key, service.field.get("build")];
  model.gaps.check(key, "build.", build, BUILD);
  build.get("ssh").optional((field) => model.gaps.refuse(key, "build.ssh", field));
  checkPlatforms(key, "build.platforms", wanted(service, "build.platforms", model).items(), model);
  const given = build.get("context").with(build.get("context").word() ?? ".");
  if (/^(\w+:\/\/|git@|github\.com\/)/.test(given.text())) {
    given.fail("is a URL, which is not supported", `give the service an "image" in fromCompose's overrides`);
  }
  const [context, contexts] = [readFolder(given), readContexts(service, model, waiting)];
  const secrets = readGrants(key, "secrets", build.get("secrets"), model, (id) => id).map(
    ({ target, origin }) => {
      const file = origin.get("file").optional((field) => field.path());
      return [target, file === undefined ? { env: origin.get("environment").text() } : { file }] as const;
    },
  );
  const options = {
    context,
    args: defined(readVariables(build.get("args"), model), model),
    target: build.get("target").word(),
    ...(secrets.length > 0 && { secrets: Object.fromEntries(secrets) }),
    ...(contexts.length > 0 && { contexts: Object.fromEntries(contexts) }),
    ...readSteps(service, model),
  };
  const [content, name] = [build.get("dockerfile_inline").word(), build.get("dockerfile").word()];
  if (content && name) build.fail(`has both "dockerfile" and "dockerfile_inline"`, "keep one of them");
  if (content) return { type: "dockerfile", content, ...options };
  const path = inProject(context, name ?? "Dockerfile");
  if (path === null) return build.get("dockerfile").fail("is outside the project", "use a path inside it");
  return { type: "dockerfile", path, ...options };
}
