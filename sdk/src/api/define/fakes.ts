/** `defineFake` and `replayFake`, and the `fakes` of an environment. */

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { callerLocation, projectPath, projectRoot } from "../../core/source/frames";
import { Input } from "../../core/source/input";
import type * as wire from "../../core/wire";
import type { Fake, FakeDefinition, ReplayFakeDefinition } from "../types/fakes";
import { readHostname } from "./routes";

/** These characters are at home in a URL, a header, JSON and XML alike. */
const PLACEHOLDER = /^[\w.~:/=-]{8,}$/;

export class HandlerFake {
  readonly name: string;
  readonly location: wire.Location | null = callerLocation();
  readonly hostnames: string[];

  constructor(readonly definition: FakeDefinition<unknown, unknown>) {
    const input = named("defineFake", definition, this.location);
    input.fields(["name", "hostnames", "state", "handler", "helpers"], {
      hosts: "hostnames",
      fetch: "handler",
    });
    this.name = definition.name;
    this.hostnames = readHostnames(input.get("hostnames"));
    input.get("handler").callback();
    input.get("helpers").optional((helpers) => helpers.callback());
    const state = input.get("state");
    if (state.value !== undefined && typeof state.value !== "function") {
      state.expected("a function", "write it as `state: () => ({ ... })`");
    }
  }
}

export class ReplayFake {
  readonly name: string;
  readonly location: wire.Location | null = callerLocation();
  readonly hostnames: string[];
  /** Null when it depends on the method. */
  readonly repeat: boolean | null;
  readonly #replay: Omit<wire.Replay, "cassette">;
  readonly #cassette: string | null;

  constructor(definition: ReplayFakeDefinition) {
    const input = named("replayFake", definition, this.location);
    input.fields(["name", "hostnames", "mode", "secrets", "tokens", "cassette", "match"], {
      hosts: "hostnames",
    });
    this.name = definition.name;
    this.hostnames = readHostnames(input.get("hostnames"));
    const match = input.get("match");
    match.optional(() => match.fields(["ignoreQuery", "ignoreBody", "paths", "headers", "repeat"]));
    this.repeat = match.get("repeat").optional((repeat) => repeat.flag());
    this.#cassette = input.get("cassette").optional(readCassettePath);
    this.#replay = {
      mode: input.get("mode").optional((mode) => mode.oneOf(["auto", "record", "replay"])) ?? "auto",
      secrets: input.get("secrets").optional(readSecrets) ?? {},
      tokens: input.get("tokens").list((name) => name.string()),
      matching: {
        ignoreQuery: readIgnored(match.get("ignoreQuery")),
        ignoreBody: readIgnored(match.get("ignoreBody")),
        paths: match.get("paths").list((path) => path.absolutePath()),
        headers: match.get("headers").list(readHeaderName),
      },
    };
  }

  replay(key: string): wire.Replay {
    const folder = existsSync(resolve(projectRoot, "spectest/index.ts")) ? "spectest" : "forkspec";
    const file = key.replace(/[^\w.-]/g, "_");
    return { ...this.#replay, cassette: this.#cassette ?? `${folder}/cassettes/${file}.json` };
  }
}

export function isFake(value: unknown): value is HandlerFake | ReplayFake {
  return value instanceof HandlerFake || value instanceof ReplayFake;
}

export function defineFake<State = undefined, Helpers = Record<never, never>>(
  definition: FakeDefinition<State, Helpers>,
): Fake<Helpers> {
  return new HandlerFake(definition as FakeDefinition<unknown, unknown>) as unknown as Fake<Helpers>;
}

export function replayFake(definition: ReplayFakeDefinition): Fake<Record<never, never>> {
  return new ReplayFake(definition) as unknown as Fake<Record<never, never>>;
}

/** `input` is the environment's `fakes`, which may be left out. */
export function readFakes(input: Input): wire.Fake[] {
  if (input.value === undefined) return [];
  if (Array.isArray(input.value)) input.expected("an object", "give each fake a key: `fakes: { payments }`");
  const owners = new Map<string, string>();
  return input.entries().map(([key, field]) => {
    const fake = field.value;
    if (!isFake(fake)) return field.expected("a fake", "make it with defineFake or replayFake");
    // The key travels in a header.
    if (!/^[!-~]+$/.test(key)) field.fail("is not a valid key", "use ASCII, without spaces");
    const replay = fake instanceof ReplayFake ? fake.replay(key) : null;
    if (replay) {
      const owner = owners.get(replay.cassette);
      if (owner) field.fail(`shares ${replay.cassette} with "${owner}"`, `give each its own "cassette"`);
      owners.set(replay.cassette, key);
    }
    return { key, name: fake.name, location: fake.location, hostnames: fake.hostnames, replay };
  });
}

function named(call: string, definition: unknown, location: wire.Location | null): Input {
  const input = Input.argument(call, definition, () => location);
  input.entries();
  return input.ownedBy(`fake "${input.get("name").string()}"`);
}

function readHostnames(input: Input): string[] {
  if (input.value === undefined) input.expected("an array", `list its names, as in ["api.example.com"]`);
  const hostnames = input.list(readHostname);
  if (hostnames.length === 0) input.fail("is empty", "list the names at which the fake answers");
  return [...new Set(hostnames)];
}

/** No message repeats a value: it may be the real secret, written here by mistake. */
function readSecrets(input: Input): Record<string, string> {
  const example = `map each name to a placeholder, as in { API_KEY: "api-key-placeholder" }`;
  if (typeof input.value === "string" || Array.isArray(input.value)) input.fail("must be an object", example);
  const secrets: [string, string][] = [];
  for (const [name, field] of input.entries()) {
    if (!/^[A-Za-z_]\w*$/.test(name)) field.fail("is not a valid name", "use letters, digits and _");
    const { value } = field;
    if (typeof value !== "string" || !PLACEHOLDER.test(value)) {
      const help = "make up 8 or more letters, digits and _ - . ~ : / =, and give the app the same";
      return field.fail("is not a usable placeholder", help);
    }
    const twin = secrets.find(([, other]) => other.includes(value) || value.includes(other));
    if (twin) field.fail(`overlaps the placeholder of "${twin[0]}"`, "neither may contain the other");
    secrets.push([name, value]);
  }
  return Object.fromEntries(secrets);
}

function readCassettePath(input: Input): string {
  const path = projectPath(input.string());
  if (input.string().startsWith("/") || path.split("/")[0] === "..") {
    input.fail("is outside the project", "give a path from the project's root");
  }
  const [top] = path.split("/");
  if (top === ".git" || top === ".forkspec" || path.split("/").includes("node_modules")) {
    input.fail("is in a folder that is not committed", "keep it beside the tests");
  }
  if (!path.endsWith(".json")) input.expected("the path of a JSON file", `end it with ".json"`);
  return path;
}

function readIgnored(input: Input): string[] {
  if (typeof input.value === "boolean") return input.value ? ["*"] : [];
  return input.list((name) => name.string());
}

function readHeaderName(input: Input): string {
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(input.string())) input.expected("a header's name");
  return input.string().toLowerCase();
}
