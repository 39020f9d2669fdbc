/** What a suite can say, as types. */

import type { BrowserDefaults } from "./browser";
import type { ContainerOptions } from "./container";
import type { Context, ServiceContext, TestContext } from "./context";
import type { Fake } from "./fakes";
import type { Image } from "./image";
import type { Lifecycle } from "./lifecycle";
import type { AllowedHost, NetworkFields } from "./network";

/** A string runs under `/bin/sh -c`; an array is the program and its arguments. */
export type Command = string | readonly string[];

export type ReadyCheck = (
  | { type: "http"; port: number; path?: string }
  | { type: "tcp"; port: number }
  | { type: "exec"; command: Command }
  | { type: "log"; pattern: string | RegExp }
  | { type: "ports" }
  | { type: "exit" }
) & { timeoutSecs?: number };

export interface Volume {
  /** A file or folder of the project, copied into the fork. */
  source?: string;
  target: string;
  /** Services that give the same name share the volume. */
  name?: string;
  readOnly?: boolean;
  /** Mounts only this part of it. */
  subpath?: string;
  /** Leaves out what the image has at `target`. */
  noCopy?: boolean;
  /** As in Docker, only root may write to it unless an image has a folder at `target`. */
  rootOwned?: boolean;
  /** A path of the host that it stands for. The run stops unless that is missing or empty. */
  outside?: string;
}

export interface ServiceFile {
  path: string;
  content: string;
  mode?: number;
  /** Written as `user` is. Default: the service's user. */
  owner?: string;
}

declare const adapter: unique symbol;

/** A way to learn what ran in a service. Give it as the service's `coverage`. */
export interface CoverageAdapter {
  readonly [adapter]: true;
}

export interface Service<Helpers = unknown> extends NetworkFields, ContainerOptions {
  image: Image;
  /** Replaces the image's CMD. */
  command?: Command;
  /** Replaces the image's ENTRYPOINT, and clears its CMD. */
  entrypoint?: Command;
  env?: Readonly<Record<string, string>>;
  ports?: readonly number[];
  /** Names at which the gateway passes HTTPS and HTTP on to a port. `*.app.test` is a wildcard. */
  tls?: readonly { hostname: string; port: number }[];
  /** More names for the service's own address. */
  hostnames?: readonly string[];
  /** The keys of the services that are ready before this one starts. */
  dependsOn?: readonly string[];
  readyCheck?: ReadyCheck;
  lifecycle?: Lifecycle;
  volumes?: readonly Volume[];
  files?: readonly ServiceFile[];
  user?: string;
  workdir?: string;
  /** Adapters from `forkspec/coverage`, or `true` if it writes reports to `/spectest/coverage` itself. */
  coverage?: boolean | CoverageAdapter | readonly CoverageAdapter[];
  /** Runs after the ready check, before the services that depend on this one start. */
  setup?: (ctx: ServiceContext) => unknown;
  /** Called once, on first use. What it returns is `ctx.svc.<key>`. */
  helpers?: (ctx: ServiceContext) => Helpers;
}

/** Several services under one key of `services`. Whoever depends on that key waits for them all. */
export interface ServiceGroup<Helpers = unknown> {
  /** `key` gives a member's own key, for `dependsOn` and as a hostname. */
  services: (key: (member: string) => string) => Record<string, Service>;
  /** The member that takes the group's key. Each other one gets `<key>-<member>`. */
  main: string;
  /** As on a service. `ctx.service` is the group's key. */
  helpers?: (ctx: ServiceContext) => Helpers;
  /** A second name for the group in a `dependsOn`, for code that doesn't know its key. */
  alias?: string;
}

export interface ProxyTarget {
  /** The service's key. */
  service: string;
  port: number;
  /** Only requests at or below this path. */
  path?: string;
  /** Whether the service gets the request without that path. */
  stripPath?: boolean;
}

declare const route: unique symbol;

export interface Route {
  readonly [route]: true;
}

/** `Svc` and `Fakes` map each service's and each fake's key to its helpers. */
export interface EnvironmentDefinition<Svc, Fakes = unknown> {
  name: string;
  services: { [Key in keyof Svc]: Service<Svc[Key]> | ServiceGroup<Svc[Key]> };
  fakes?: { [Key in keyof Fakes]: Fake<Fakes[Key]> };
  /** Each a `dnsName(...)` or a `proxy(...)`. */
  routes?: readonly Route[];
  /** Names that lead to the real network. A test that uses one is never skipped or reused. */
  allowedHosts?: readonly AllowedHost[];
  /** Names that are expected to fail, so that no note tells of them. */
  blockedHosts?: readonly string[];
  clock?: {
    /** The time at which it boots: a fixed one, such as `"2026-01-15T09:00:00Z"`. Default: the host's. */
    start?: Date | string;
  };
  /** The defaults of every browser session, as Playwright's `use`. */
  browser?: BrowserDefaults;
  /** Runs last, when every service is ready. */
  setup?: (ctx: Context<NoInfer<Svc>, NoInfer<Fakes>>) => unknown;
}

declare const result: unique symbol;
declare const project: unique symbol;

export interface Test<Result = unknown> {
  readonly name: string;
  readonly [result]: Result;
}

export interface Project {
  readonly [project]: true;
}

export interface TestOptions {
  /** In milliseconds. */
  timeout?: number;
  retries?: number;
  skip?: boolean;
  only?: boolean;
  /** The test is expected to fail. */
  fails?: boolean;
  /** Selection never skips the test. */
  always?: boolean;
  tags?: readonly string[];
}

export type TestBody<Svc, Parent, Result, Fakes = unknown> = (
  ctx: TestContext<Svc, Parent, Fakes>,
) => Result | Promise<Result>;

export interface Env<Svc = unknown, Fakes = unknown> {
  readonly name: string;
  test<Result>(name: string, body: TestBody<Svc, undefined, Result, Fakes>): Test<Result>;
  test<Result>(
    name: string,
    options: TestOptions & { dependsOn?: never },
    body: TestBody<Svc, undefined, Result, Fakes>,
  ): Test<Result>;
  // Suites derive types from the last overload, so this one stays last.
  test<Parent, Result>(
    name: string,
    options: TestOptions & { dependsOn: Test<Parent> },
    body: TestBody<Svc, Parent, Result, Fakes>,
  ): Test<Result>;
  /** Puts the tests that `define` defines under a name, and returns what it returns. */
  group<T>(name: string, define: () => T): T;
  /** Every test under `tests/`, or only those given and their ancestors. */
  project(tests?: readonly Test[]): Project;
}

/** A test's context, for helper functions: `Ctx<typeof env>`. */
export type Ctx<E, Parent = unknown> =
  E extends Env<infer Svc, infer Fakes> ? TestContext<Svc, Parent, Fakes> : never;
