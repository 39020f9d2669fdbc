/** Checks a service and expands its shorthands. */

import type { Input } from "../../core/source/input";
import type * as wire from "../../core/wire";
import { CONTAINER_FIELDS, readContainer, readMode } from "./container";
import { readCoverage } from "./coverage";
import { readImage } from "./image";
import { readLifecycle } from "./lifecycle";
import { NETWORK_FIELDS, readNetwork } from "./network";
import { logPattern } from "./pattern";
import { readHostname, readTls } from "./routes";

const FIELDS = [
  "image",
  "command",
  "entrypoint",
  "env",
  "ports",
  "tls",
  "hostnames",
  ...NETWORK_FIELDS,
  "dependsOn",
  "readyCheck",
  "lifecycle",
  "volumes",
  "files",
  "user",
  "workdir",
  ...CONTAINER_FIELDS,
  "setup",
  "helpers",
  "coverage",
];
const ALIASES = {
  build: "image",
  cmd: "command",
  args: "command",
  healthcheck: "readyCheck",
  healthCheck: "readyCheck",
  working_dir: "workdir",
  cwd: "workdir",
  mem_limit: "memoryLimit",
  memory: "memoryLimit",
  scale: "replicas",
};
const HOSTNAME_LABEL = /^\w(?:[\w-]{0,61}\w)?$/;

/** Where a service is defined, if that is not where the suite gives it, as for one of a compose file. */
export const serviceLocations = new WeakMap<object, wire.Location>();

export function readService(name: string, entry: Input): wire.Service {
  const service = entry.ownedBy(`service "${name}"`);
  checkKey(name, service);
  if (service.get("services").value !== undefined) {
    service.fail("is a service group", "a group goes only under a key of the environment's services");
  }
  if (service.get("group").get("services").value !== undefined) {
    service.fail("holds a group, but is none", "give its .group");
  }
  if (typeof service.value === "function") service.expected("an object", "call it: add () after its name");
  service.fields(FIELDS, ALIASES);
  service.get("helpers").optional((helpers) => helpers.callback());
  const check = service.get("readyCheck");
  return {
    name,
    location: serviceLocations.get(service.value as object) ?? service.location,
    image: readImage(service.get("image")),
    entrypoint: service.get("entrypoint").optional((entrypoint) => entrypoint.command()),
    command: service.get("command").optional((command) => command.command()),
    env: service.get("env").variables(),
    ports: service.get("ports").list((port) => port.port()),
    hostnames: service.get("hostnames").list(readHostname),
    routes: service.get("tls").list(readTls),
    network: readNetwork(service),
    dependsOn: service.get("dependsOn").list(readDependency),
    readyCheck: check.optional(readReadyCheck),
    readyTimeoutSecs: check.get("timeoutSecs").optional((limit) => limit.seconds()),
    lifecycle: readLifecycle(service.get("lifecycle")),
    container: readContainer(service),
    volumes: service.get("volumes").list(readVolume),
    files: service.get("files").list(readFile),
    user: service.get("user").optional((user) => user.string()),
    workdir: service.get("workdir").optional((workdir) => workdir.absolutePath()),
    hasSetup: service.get("setup").optional((setup) => setup.callback()) !== null,
    coverage: readCoverage(service.get("coverage")),
  };
}

function checkKey(name: string, service: Input): void {
  const labels = name.split(".");
  // A URL parser reads a name that ends in a number as an IPv4 address.
  const numeric = /^(\d+|0x[\da-f]*)$/i.test(labels.at(-1) ?? "");
  if (name.length > 63 || numeric || !labels.every((label) => HOSTNAME_LABEL.test(label))) {
    service.fail(
      "has a key that is not a valid hostname",
      `use up to 63 letters, digits, "_" and inner "-", and not only digits`,
    );
  }
}

function readDependency(dependency: Input): string {
  if (typeof dependency.value !== "string") dependency.expected("a string", "give the other service's key");
  return dependency.string();
}

function readReadyCheck(check: Input): wire.ReadyCheck {
  check.entries();
  const type = check.get("type").oneOf(["http", "tcp", "exec", "log", "ports", "exit"]);
  const allow = (...own: string[]): Input => check.fields(["type", ...own, "timeoutSecs"]);
  switch (type) {
    case "http":
      allow("port", "path");
      return { type, port: check.get("port").port(), path: check.get("path").optional(readUrlPath) ?? "/" };
    case "tcp":
      return { type, port: allow("port").get("port").port() };
    case "exec":
      return { type, command: allow("command").get("command").nonEmptyCommand() };
    case "log":
      return { type, pattern: logPattern(allow("pattern").get("pattern")) };
    case "ports":
    case "exit":
      allow();
      return { type };
  }
}

function readUrlPath(path: Input): string {
  if (!path.string().startsWith("/")) path.expected(`a path that begins with "/"`, `write it like "/health"`);
  return path.string().replace(/[^!-~]+/gu, (text) => encodeURIComponent(text.toWellFormed()));
}

function readVolume(volume: Input): wire.Volume {
  if (typeof volume.value === "string")
    volume.expected("an object", `write { source: "data", target: "/data" }`);
  volume.fields(["source", "target", "name", "readOnly", "subpath", "noCopy", "rootOwned", "outside"], {
    src: "source",
    destination: "target",
  });
  return {
    source: volume.get("source").optional((source) => source.string()),
    target: volume.get("target").absolutePath(),
    name: volume.get("name").optional((name) => name.string()),
    outside: volume.get("outside").optional((path) => path.string()) ?? undefined,
    subpath: volume.get("subpath").optional(readSubpath) || undefined,
    readOnly: volume.get("readOnly").flag() || undefined,
    rootOwned: volume.get("rootOwned").flag() || undefined,
    noCopy: volume.get("noCopy").flag() || undefined,
  };
}

function readSubpath(path: Input): string {
  const parts = path.string().split("/");
  if (parts[0] === "" || parts.includes(".."))
    path.expected("a path inside the volume", `write it like "logs/app"`);
  return parts.filter((part) => part !== "" && part !== ".").join("/");
}

function readFile(file: Input): wire.File {
  file.fields(["path", "content", "mode", "owner"], { target: "path" });
  return {
    path: file.get("path").absolutePath(),
    content: file.get("content").text(),
    mode: file.get("mode").optional(readMode),
    owner: file.get("owner").optional((owner) => owner.string()) ?? undefined,
  };
}
