/** `defineEnvironment`, and the tests that are defined on its result. */

import { readFakes } from "../fakes/define";
import { callerLocation } from "../source/frames";
import { SuiteError } from "../source/problem";
import { insideJobBody } from "../timeline/job";
import type * as wire from "../wire";
import { Input } from "./input";
import { addRoutes } from "./routes";
import { readService } from "./service";
import { DefinedTest } from "./test";
import type { Env, EnvironmentDefinition } from "./types";

/** Every environment of this process, so that a test on a stray one is not lost silently. */
export const environments: DefinedEnvironment[] = [];

/** Tests are looked for when an import ends, so one that is defined between imports would be lost. */
export const loading: { over: boolean; lateTest?: SuiteError } = { over: false };

export class DefinedEnvironment {
  readonly name: string;
  readonly wire: wire.Environment;
  /** In the order of their definition. */
  readonly tests: DefinedTest[] = [];
  readonly #groups: string[] = [];

  constructor(readonly definition: EnvironmentDefinition<Record<string, unknown>>) {
    const call = callerLocation();
    const input = Input.argument("the environment", definition, () => call);
    input.fields(["name", "services", "fakes", "routes", "setup"]);
    this.name = input.get("name").string();
    this.wire = {
      name: this.name,
      services: readServices(input.get("services")),
      fakes: readFakes(input.get("fakes")),
      hasSetup: input.get("setup").optional((setup) => setup.callback()) !== null,
    };
    addRoutes(input.get("routes"), this.wire.services);
    environments.push(this);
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

function readServices(services: Input): wire.Service[] {
  const keys = new Map<string, string>();
  return services.entries().map(([key, service]) => {
    const twin = keys.get(key.toLowerCase());
    if (twin) service.fail(`has the same hostname as "${twin}"`, "rename one: hostnames ignore case");
    keys.set(key.toLowerCase(), key);
    return readService(key, service);
  });
}

export function defineEnvironment<Svc, Fakes = unknown>(
  definition: EnvironmentDefinition<Svc, Fakes>,
): Env<Svc, Fakes> {
  const environment = new DefinedEnvironment(
    definition as unknown as EnvironmentDefinition<Record<string, unknown>>,
  );
  return environment as unknown as Env<Svc, Fakes>;
}
