/** Checks a service's image. */

import type { Input } from "../../core/source/input";
import type * as wire from "../../core/wire";
import { readUlimit } from "./container";

const BUILD_FIELDS =
  `type content path context exclude args target secrets contexts tagged pull noCache offline
  hostNetwork extraHosts shmSize ulimits`.split(/\s+/);

export function readImage(image: Input): wire.ImageSource {
  if (typeof image.value === "string") {
    image.expected("an object", `write { type: "registry", reference: ${JSON.stringify(image.value)} }`);
  }
  if (image.value === undefined) {
    image.expected("an object", `add image: { type: "dockerfile", path } or { type: "registry", reference }`);
  }
  image.entries();
  const type = image.get("type").oneOf(["dockerfile", "registry", "archive"]);
  if (type === "archive") {
    image.fields(["type", "path"], { file: "path" });
    return { type, path: image.get("path").string() };
  }
  if (type === "registry") {
    image.fields(["type", "reference", "pull"], { name: "reference", image: "reference" });
    return {
      type: "registry",
      reference: image.get("reference").string(),
      pull: image.get("pull").optional(readPull),
    };
  }
  image.fields(BUILD_FIELDS, { dockerfile: "path", file: "path", buildArgs: "args" });
  return {
    type: "dockerfile",
    dockerfile: readDockerfile(image),
    context: image.get("context").optional((context) => context.string()) ?? ".",
    exclude: image.get("exclude").list((pattern) => pattern.string()),
    args: image.get("args").variables(),
    target: image.get("target").optional((target) => target.string()),
    secrets: image.get("secrets").optional(readSecrets) ?? {},
    contexts: readNamed(image.get("contexts"), (given) =>
      typeof given.value === "string" ? { folder: given.string() } : { image: readImage(given) },
    ),
    tagged: readNamed(image.get("tagged"), readImage),
    pull: image.get("pull").optional(readPull),
    steps: readSteps(image),
  };
}

function readNamed<T>(named: Input, read: (given: Input, name: string) => T): Record<string, T> {
  const entries = named.optional((given) => given.entries()) ?? [];
  for (const [name, given] of entries) {
    if (!/^\w[\w.:/@-]*$/.test(name)) given.fail("is not a valid name", `use letters, digits and "._-:/@"`);
  }
  return Object.fromEntries(entries.map(([name, given]) => [name, read(given, name)]));
}

function readPull(pull: Input): wire.Pull {
  if (typeof pull.value !== "object")
    return pull.oneOf(["always", "never"]) === "never" ? "never" : { afterSecs: 0 };
  return {
    afterSecs: pull
      .fields(["afterSecs"])
      .get("afterSecs")
      .integer(0, 2 ** 32 - 1),
  };
}

function readSteps(image: Input): wire.StepSettings {
  const strings = (given: Input): string[] =>
    Array.isArray(given.value) ? given.list((one) => one.string()) : [given.string()];
  const [offline, hostNetwork] = [image.get("offline").flag(), image.get("hostNetwork").flag()];
  if (offline && hostNetwork) image.fail(`has both "offline" and "hostNetwork"`, "keep one of them");
  const noCache = image.get("noCache");
  const stages = Array.isArray(noCache.value) ? strings(noCache) : null;
  return {
    offline,
    hostNetwork: hostNetwork || undefined,
    extraHosts: readNamed(image.get("extraHosts"), strings),
    shmSize: image
      .get("shmSize")
      .optional((size) => size.integer(1, Number.MAX_SAFE_INTEGER, "a whole number")),
    ulimits: readNamed(image.get("ulimits"), (limit, name) => {
      const { soft, hard } = readUlimit([name, limit]);
      return `${soft ?? -1}:${hard ?? -1}`;
    }),
    noCache: (stages ? stages.length > 0 : noCache.flag()) ? (stages ?? []) : null,
  };
}

/** No message here shows a value, which may be the secret itself. */
function readSecrets(secrets: Input): Record<string, wire.BuildSecret> {
  const forms = `{ env: "VARIABLE" } or { file: "path" }`;
  if (typeof secrets.value === "string") secrets.fail("must be an object", `map each id to ${forms}`);
  const read = (id: string, secret: Input): wire.BuildSecret => {
    if (!/^[\w.-]+$/.test(id)) secret.fail("is not a valid id", `use letters, digits, "_", "." and "-"`);
    if (typeof secret.value !== "object") secret.fail("must say where the secret is", `write ${forms}`);
    secret.fields(["env", "file"], { environment: "env", src: "file", path: "file" });
    const [env, file] = [secret.get("env"), secret.get("file")];
    if ((env.value === undefined) === (file.value === undefined)) {
      secret.fail(`must have one of "env" and "file"`, `write ${forms}`);
    }
    if (env.value === undefined) return { file: file.string() };
    if (typeof env.value === "string" && /^[A-Za-z_]\w*$/.test(env.value)) return { env: env.value };
    return env.fail("is not a variable's name", "give the name of a variable of the host, never its value");
  };
  return Object.fromEntries(secrets.entries().map(([id, secret]) => [id, read(id, secret)]));
}

function readDockerfile(image: Input): wire.Dockerfile {
  const content = image.get("content").optional((field) => field.string());
  const path = image.get("path").optional((field) => field.string());
  if (content !== null && path !== null) image.fail(`has both "content" and "path"`, "keep one of them");
  if (content !== null) return { content };
  if (path !== null) return { path };
  return image.fail("names no Dockerfile", `add "path", or the Dockerfile's text as "content"`);
}
