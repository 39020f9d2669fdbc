/** A service's `image` and `build`. */

import type { Image } from "../../api/types/image";
import type { Field } from "./field";
import type { ComposeModel } from "./model";
import { readGrants } from "./mounts";
import type { SelectedService } from "./select";
import { inProject, kindOf } from "./text";

const BUILD = {
  known: `context dockerfile dockerfile_inline args target secrets additional_contexts ssh
    labels tags cache_from cache_to provenance sbom`,
  warned:
    "entitlements extra_hosts isolation network no_cache no_cache_filter platforms privileged pull shm_size ulimits",
};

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

export function readImage({ key, field }: SelectedService, model: ComposeModel): Image {
  if (field.get("build").value !== null) return readBuild(key, field.get("build"), model);
  if (field.get("image").value === null) field.fail(`has neither "image" nor "build"`, "add one");
  const reference = field.get("image").word() ?? field.get("image").fail("is empty", "name an image");
  // One service may run the image that another builds.
  const isSame = (other = ""): boolean => other.replace(/:latest$/, "") === reference.replace(/:latest$/, "");
  for (const [name, other] of model.top.get("services").entries()) {
    const build = other.get("build");
    const tags = [other.get("image"), ...build.get("tags").items()];
    if (build.value !== null && tags.some((tag) => isSame(tag.word()))) return readBuild(name, build, model);
  }
  return { type: "registry", reference };
}

function readBuild(key: string, build: Field, model: ComposeModel): Image {
  model.gaps.check(key, "build.", build, BUILD);
  for (const name of ["additional_contexts", "ssh"]) {
    build.get(name).optional((field) => model.gaps.refuse(key, `build.${name}`, field));
  }
  const given = build.get("context").with(build.get("context").word() ?? ".");
  if (/^(\w+:\/\/|git@|github\.com\/)/.test(given.text())) {
    given.fail("is a URL, which is not supported", `give the service an "image" in fromCompose's overrides`);
  }
  const context = given.path();
  if (kindOf(context) !== "folder") given.fail(`names ${context}, which is not a folder`, "correct the path");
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
  };
  const [content, name] = [build.get("dockerfile_inline").word(), build.get("dockerfile").word()];
  if (content && name) build.fail(`has both "dockerfile" and "dockerfile_inline"`, "keep one of them");
  if (content) return { type: "dockerfile", content, ...options };
  const path = inProject(context, name ?? "Dockerfile");
  if (path === null) return build.get("dockerfile").fail("is outside the project", "use a path inside it");
  return { type: "dockerfile", path, ...options };
}
