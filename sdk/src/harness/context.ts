/** Builds the `ctx` of tests, setups and helpers. */

import type { DefinedEnvironment } from "../api/define/environment";
import { DefinedTest } from "../api/define/test";
import { clock } from "../api/ops/clock";
import { controlOps } from "../api/ops/control";
import { wrappedFetch } from "../api/ops/fetch";
import { poll } from "../api/ops/poll";
import { Services } from "../api/ops/services";
import { exec, logs, readProjectFile, step } from "../api/ops/simple";
import { traffic } from "../api/ops/traffic";
import type { Context, ControlContext, ServiceContext, TestContext } from "../api/types/context";
import { acceptingWrapped } from "../core/provenance/functions";
import { Input } from "../core/source/input";
import { SuiteError } from "../core/source/problem";
import { type Attach, TestFiles } from "../core/timeline/attachments";
import { attach } from "../features/attach";
import { Sessions } from "../features/browser/sessions";
import type { Fakes } from "../features/fakes/fakes";
import { Terminals } from "../features/terminal";

type Helpers = Record<string, unknown>;

/** Ops find their test by async context, so a `ctx` that a parent kept works in its children. */
export class Contexts {
  readonly #sessions: Sessions;
  readonly #terminals = new Terminals();
  readonly #services = new Services((key) => this.forService(key));
  readonly #control: ControlContext;

  constructor(
    environment: DefinedEnvironment,
    private readonly fakes: Fakes,
  ) {
    this.#sessions = new Sessions(environment.definition.browser);
    for (const [key, service] of Object.entries(environment.definition.services))
      this.#services.add(key, service);
    this.#control = controlOps(this.#services, Object.keys(fakes.helpers));
  }

  /** Call it just before a test's body. Browsers and terminals stay open from a test to its children. */
  beforeTest(attach: Attach): void {
    TestFiles.current = new TestFiles(attach);
    this.#sessions.beginTest();
  }

  /** Call it while the runner is still connected. It never rejects, and its waits have limits. */
  async afterTest(failed: boolean): Promise<void> {
    await Promise.allSettled([this.#sessions.endTest(failed), this.#terminals.endTest()]);
    TestFiles.current?.close();
  }

  settlePages(): Promise<void> {
    return this.#sessions.settle();
  }

  forEnvironment(): Context<Helpers> {
    const context = {
      fetch: wrappedFetch,
      exec: exec.bind(null, this.#services),
      logs: logs.bind(null, this.#services),
      traffic: traffic.bind(null, this.#services),
      poll,
      readFile: readProjectFile,
      step,
      clock,
      svc: this.#services.helpers,
      fakes: this.fakes.helpers,
      browser: this.#sessions.open.bind(this.#sessions),
      terminal: this.#terminals.run.bind(this.#terminals),
      openTerminal: this.#terminals.open.bind(this.#terminals),
      ...this.#control,
    };
    for (const takesCallback of [poll, step, context.traffic, context.startService])
      acceptingWrapped(takesCallback);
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
    return Object.assign(this.forEnvironment(), { parent, of, attach }) as TestContext<unknown, unknown>;
  }
}
