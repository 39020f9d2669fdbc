/** `defineEnvironment`, and the tests that are defined on its result. */

import { readTime } from "../../core/clock/time";
import { acceptingWrapped } from "../../core/provenance/functions";
import { callerLocation } from "../../core/source/frames";
import { Input } from "../../core/source/input";
import { SuiteError } from "../../core/source/problem";
import { insideJobBody } from "../../core/timeline/job";
import type * as wire from "../../core/wire";
import type { Env, EnvironmentDefinition, Service } from "../types/environment";
import { checkBrowserDefaults } from "./browser";
import { readFakes } from "./fakes";
import { readServices } from "./group";
import { readAllowedHost } from "./network";
import { addRoutes, readHostname } from "./routes";
import { DefinedTest } from "./test";

/** Every environment of this process, so that a test on a stray one is not lost silently. */
export const environments: DefinedEnvironment[] = [];

/** Tests are looked for when an import ends, so one that is defined between imports would be lost. */
export const loading: { over: boolean; lateTest?: SuiteError } = { over: false };

type AnyDefinition = EnvironmentDefinition<Record<string, unknown>>;

export class DefinedEnvironment {
  readonly name: string;
  /** Its `services` has the members of each group in the group's place, and replicas beside their key. */
  readonly definition: Omit<AnyDefinition, "services"> & { services: Record<string, Service> };
  readonly wire: wire.Environment;
  /** Where its clock's start is written. */
  readonly clockStart: Input;
  /** In the order of their definition. */
  readonly tests: DefinedTest[] = [];
  readonly #groups: string[] = [];

  constructor(definition: AnyDefinition) {
    const call = callerLocation();
    const input = Input.argument("the environment", definition, () => call);
    input.fields([
      "name",
      "services",
      "fakes",
      "routes",
      "allowedHosts",
      "blockedHosts",
      "clock",
      "browser",
      "setup",
    ]);
    this.name = input.get("name").string();
    const services = readServices(input.get("services"));
    const byKey = Object.fromEntries(
      services.flatMap(({ wire, definition }) =>
        [wire.network?.replicaOf ?? wire.name, wire.name].map((key) => [key, definition]),
      ),
    );
    this.definition = { ...definition, services: byKey };
    input.get("clock").optional((clock) => {
      const isTime = typeof clock.value === "string" || clock.value instanceof Date;
      return isTime ? clock.expected("an object", "write clock: { start: ... }") : clock.fields(["start"]);
    });
    input.get("browser").optional(checkBrowserDefaults);
    this.clockStart = input.get("clock").get("start");
    this.wire = {
      name: this.name,
      services: services.map(({ wire }) => wire),
      fakes: readFakes(input.get("fakes")),
      allowedHosts: input.get("allowedHosts").list(readAllowedHost),
      blockedHosts: input.get("blockedHosts").list(readHostname),
      hasSetup: input.get("setup").optional((setup) => setup.callback()) !== null,
      clockStart: this.clockStart.optional(readTime),
    };
    addRoutes(input.get("routes"), this.wire.services);
    environments.push(this);
    for (const method of [this.test, this.group]) acceptingWrapped(method);
  }

  // These are arrow functions so that `const { test } = env` works.

  readonly test = (...args: unknown[]): DefinedTest => {
    const test = new DefinedTest([...this.#groups], args);
    if (insideJobBody()) {
      const help = "define tests at a module's top level, and link them with dependsOn";
      throw new SuiteError(
        `test "${test.name}" is defined inside a test or setup, so it would never run`,
        help,
      );
    }
    if (loading.over) {
      loading.lateTest = new SuiteError(
        `test "${test.name}" is defined after its module has loaded, so it would never run`,
        "await the function that defines it, at the module's top level",
      );
      throw loading.lateTest;
    }
    this.tests.push(test);
    return test;
  };

  readonly group = (name: unknown, define: unknown): unknown => {
    this.#groups.push(Input.argument("a group's name", name).string());
    try {
      const body = Input.argument(`the body of group "${name}"`, define);
      const result = body.callback<() => unknown>()();
      if (result instanceof Promise) body.fail("is async", "await what it needs before env.group");
      return result;
    } finally {
      this.#groups.pop();
    }
  };

  readonly project = (tests?: unknown): DefinedProject => {
    const listed = Input.argument("env.project's list", tests).optional((list) =>
      list.list((item) =>
        item.value instanceof DefinedTest
          ? item.value
          : item.expected("a test", "list what env.test returned"),
      ),
    );
    return new DefinedProject(this, listed);
  };
}

export class DefinedProject {
  constructor(
    readonly environment: DefinedEnvironment,
    /** Null when the tests are to be found under `tests/`. */
    readonly listed: readonly DefinedTest[] | null,
  ) {}

  /** Those defined so far, parents first. */
  get tests(): DefinedTest[] {
    if (!this.listed) return this.environment.tests;
    const wanted = new Set(this.listed.flatMap((test) => [test, ...test.ancestors]));
    return this.environment.tests.filter((test) => wanted.has(test));
  }
}

export function defineEnvironment<Svc, Fakes = unknown>(
  definition: EnvironmentDefinition<Svc, Fakes>,
): Env<Svc, Fakes> {
  const environment = new DefinedEnvironment(definition as unknown as AnyDefinition);
  return environment as unknown as Env<Svc, Fakes>;
}
