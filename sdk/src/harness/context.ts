/** Builds the `ctx` of tests, setups and helpers. */

import type { DefinedEnvironment } from "../api/define/environment";
import { DefinedTest } from "../api/define/test";
import { controlOps } from "../api/ops/control";
import { wrappedFetch } from "../api/ops/fetch";
import { poll } from "../api/ops/poll";
import { Services } from "../api/ops/services";
import { exec, logs, readProjectFile, step } from "../api/ops/simple";
import type { Context, ControlContext, ServiceContext, TestContext } from "../api/types/context";
import { acceptingWrapped } from "../core/provenance/functions";
import type { CallRunner } from "../core/runner";
import { Input } from "../core/source/input";
import { SuiteError } from "../core/source/problem";
import type { Fakes } from "../features/fakes/fakes";
import { createInteractive, type Interactive } from "../features/interactive";

type Helpers = Record<string, unknown>;

/** Ops find their test by async context, so a `ctx` that a parent kept works in its children. */
export class Contexts {
  readonly interactive: Interactive;
  readonly #services = new Services((key) => this.forService(key));
  readonly #control: ControlContext;

  constructor(
    environment: DefinedEnvironment,
    private readonly fakes: Fakes,
    private readonly callRunner: CallRunner,
  ) {
    for (const [key, service] of Object.entries(environment.definition.services))
      this.#services.add(key, service);
    this.interactive = createInteractive(callRunner);
    this.#control = controlOps(
      this.#services,
      environment.wire.fakes.map(({ key }) => key),
      callRunner,
    );
  }

  forEnvironment(): Context<Helpers> {
    const context = {
      fetch: wrappedFetch,
      exec: (service: string, command: unknown, options?: unknown) =>
        exec(this.#services, this.callRunner, service, command, options),
      logs: (service: string) => logs(this.#services, this.callRunner, service),
      poll,
      readFile: readProjectFile,
      step,
      svc: this.#services.helpers,
      fakes: this.fakes.helpers,
      browser: this.interactive.browser,
      terminal: this.interactive.terminal,
      openTerminal: this.interactive.openTerminal,
      ...this.#control,
    };
    for (const takesCallback of [poll, step, context.startService]) acceptingWrapped(takesCallback);
    return context as Context<Helpers>;
  }

  forService(service: string): ServiceContext {
    return Object.assign(this.forEnvironment(), { service }) as ServiceContext;
  }

  forTest(test: DefinedTest, results: ReadonlyMap<DefinedTest, unknown>): TestContext<unknown, unknown> {
    const of = (ancestor: unknown): unknown => {
      if (!(ancestor instanceof DefinedTest))
        return Input.argument("the argument of ctx.of", ancestor).expected("a test");
      if (test.ancestors.includes(ancestor)) return results.get(ancestor);
      const help = "a test sees only the tests that its dependsOn leads to";
      throw new SuiteError(`"${ancestor.name}" is not an ancestor of "${test.name}"`, help);
    };
    const parent = test.parent ? results.get(test.parent) : undefined;
    return Object.assign(this.forEnvironment(), { parent, of }) as TestContext<unknown, unknown>;
  }
}
