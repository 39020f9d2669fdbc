/** Builds the `ctx` of tests, setups and helpers. */

import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { createInteractive, type Interactive } from "../browser";
import type { DefinedEnvironment } from "../define/environment";
import { Input } from "../define/input";
import { DefinedTest } from "../define/test";
import type { Fakes } from "../fakes";
import { acceptingWrapped } from "../plain/functions";
import { unwrapDeep } from "../provenance/unwrap";
import { wrap } from "../provenance/wrap";
import { projectPath, projectRoot } from "../source/frames";
import { SuiteError } from "../source/problem";
import { op } from "../timeline/entry";
import { runInScope } from "../timeline/job";
import { recordText, shorten, TEXT_LIMIT } from "../timeline/payload";
import type { Reply, Request } from "../wire";
import { controlOps } from "./control";
import { wrappedFetch } from "./fetch";
import { poll } from "./poll";
import { Services } from "./services";
import type { Context, ControlContext, ServiceContext, TestContext } from "./types";

export type CallRunner = (request: Request) => Promise<Reply>;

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
      (request) => this.#call(request),
      (key) => this.forService(key),
    );
  }

  forEnvironment(): Context<Helpers> {
    const context = {
      fetch: wrappedFetch,
      exec: (service: string, command: unknown, options?: unknown) => this.#exec(service, command, options),
      logs: (service: string) => this.#logs(service),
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

  async #call<Type extends Request["type"]>(
    request: Request & { type: Type },
  ): Promise<Extract<Reply, { type: Type }>> {
    const reply = await this.callRunner(request);
    if (reply.type === "error") throw new Error(reply.message);
    return reply as Extract<Reply, { type: Type }>;
  }

  #exec(key: unknown, givenCommand: unknown, givenOptions: unknown = {}): Promise<unknown> {
    const service = this.#services.check(key);
    const written = unwrapDeep(givenCommand);
    const command = Input.argument("the command of ctx.exec", written).nonEmptyCommand();
    const options = Input.argument("ctx.exec", unwrapDeep(givenOptions));
    options.fields(["env", "user", "workdir", "stdin", "timeout"], {
      aliases: { cwd: "workdir", input: "stdin" },
    });
    const request = {
      type: "exec",
      service,
      command,
      env: options.get("env").variables(),
      user: options.get("user").optional((user) => user.string()),
      workdir: options.get("workdir").optional((workdir) => workdir.absolutePath()),
      stdin: options.get("stdin").optional((stdin) => stdin.text()),
      timeoutMs: options.get("timeout").optional((timeout) => timeout.milliseconds()),
    } as const;
    const shown = shorten(typeof written === "string" ? written : command.map(shellWord).join(" "));
    const detail = {
      kind: "exec",
      service,
      command: shown,
      exitCode: null,
      stdout: null,
      stderr: null,
    } as const;
    return op(`exec in "${service}"`, detail, async (entry) => {
      const { stdout, stderr, exitCode } = await this.#call(request);
      Object.assign(entry.detail, { exitCode, stdout: recordText(stdout), stderr: recordText(stderr) });
      return wrap({ stdout, stderr, exitCode }, entry);
    });
  }

  #logs(key: unknown): Promise<unknown> {
    const service = this.#services.check(key);
    return op(`logs of "${service}"`, { kind: "logs", service, output: null }, async (entry) => {
      const { output } = await this.#call({ type: "logs", service });
      entry.detail.output = recordText(output, TEXT_LIMIT);
      return wrap(output, entry);
    });
  }
}

function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

function readProjectFile(given: unknown): Promise<unknown> {
  const input = Input.argument("the path of ctx.readFile", unwrapDeep(given));
  const path = projectPath(input.string());
  if (path.split("/")[0] === "..") {
    input.fail(`is outside the project: "${input.value}"`, "to read a service's file, use ctx.exec with cat");
  }
  return op(`readFile "${path}"`, { kind: "readFile", path, content: null }, async (entry) => {
    const content = await readFile(resolve(projectRoot, path), "utf8").catch(
      (error: NodeJS.ErrnoException) => {
        if (error.code !== "ENOENT") throw error;
        throw new Error(`the project has no file "${path}" (a path starts at the project's root)`);
      },
    );
    entry.detail.content = recordText(content);
    return wrap(content, entry);
  });
}

function step(label: string, body: () => unknown): Promise<unknown> {
  Input.argument("a step's label", label).string();
  Input.argument(`the body of step "${label}"`, body).callback();
  return op(`step "${label}"`, { kind: "step", label }, async (entry) =>
    runInScope(entry.scope && { ...entry.scope, parent: entry }, body),
  );
}
