/**
 * What the hook uses of Playwright Test's insides, and how it gets at them.
 *
 * Playwright offers no way to add a fixture to every spec, nor to act between `beforeAll` and a
 * test. But its modules define these names at their top level, bundled or not, so a line that is
 * added to a module's text can hand them over.
 */

import { readFileSync, writeSync } from "node:fs";
import Module, { createRequire } from "node:module";
import type { BrowserContext } from "playwright-core";

const OLDEST = 44;
const SUPPORTED = `forkspec supports Playwright Test 1.${OLDEST} or newer, on Node.js 18 or newer`;
const HAND_OVER = "forkspec.playwright";
const OWN_MODULE = /^(.*\/node_modules\/(?:playwright|@playwright\/test))\/lib\//;
const DEFINITION =
  /^(?:class (\w+)|var (\w+) = class|function (resolveHook)\(|(?:const|var) (rootTestType) = )/gm;

export interface Project {
  name: string;
  dependencies: string[];
  teardown?: string;
}

export interface Config {
  projects: Project[];
  workers: number;
}

export interface Suite {
  parent?: Suite;
  _parallelMode: "none" | "default" | "serial" | "parallel";
  allTests(): Test[];
  project(): Project | undefined;
}

export interface Test {
  id: string;
  parent: Suite;
  retries: number;
  expectedStatus: string;
  annotations: { type: string; description?: string }[];
  titlePath(): string[];
}

export interface TestInfo {
  status?: string;
  expectedStatus: string;
  parallelIndex: number;
  project: Project;
  config: { configFile?: string };
  attachments: { name: string; contentType: string; body?: Buffer; path?: string }[];
  outputPath(name: string): string;
}

export interface Job {
  workerHash: string;
  requireFile: string;
  locks?: string[];
  tests: Test[];
}

/** What the main process adds to each job that it sends to a worker. */
export interface Orders {
  /** The snapshot that its tests start from. */
  from: number;
  /** By the test's id. Tests with the same unit share a fork. */
  units: Record<string, string>;
  /** Whether other projects start from what it leaves. */
  isSetup: boolean;
}

export interface Payload {
  file: string;
  forkspec?: Orders;
}

/** What a worker tells the main process, under the name `forkspec`. */
export type WorkerNews = { kind: "hooked" | "unfit" } | { kind: "left"; snapshot: number };

export interface WorkerHost {
  runTestGroup(payload: Payload): void;
  on(name: "forkspec", listener: (news: WorkerNews) => void): void;
  off(name: "forkspec", listener: (news: WorkerNews) => void): void;
}

export interface WorkerMain {
  _isStopped: boolean;
  _didRunFullCleanup: boolean;
  _activeSuites: Map<Suite, unknown>;
  dispatchEvent(name: "forkspec", news: WorkerNews): void;
  runTestGroup(payload: Payload): Promise<void>;
  _runTest(test: Test, retry: number, next?: Test): Promise<void>;
  _runBeforeAllHooksForSuite(suite: Suite, info: TestInfo): Promise<void>;
}

export interface Fixture {
  value: unknown;
  registration: { name: string; scope: string; fn: unknown; location: { file: string; line: number } };
  setup(info: TestInfo, runnable: unknown): Promise<void>;
  teardown(info: TestInfo, runnable: unknown): Promise<void>;
}

export interface Task {
  title?: string;
  setup?(...args: unknown[]): Promise<void>;
}

interface Classes {
  TaskRunner: {
    _tasks: (Task | { name: string; task: Task })[];
    runDeferCleanup(...args: unknown[]): Promise<unknown>;
  };
  WebServerPlugin: {
    _options: { url?: string; command?: string };
    setup(config: Config, ...rest: unknown[]): Promise<void>;
  };
  Dispatcher: {
    _config?: { config: Config };
    _testRun?: { config: { config: Config } };
    run(jobs: Job[], ...rest: unknown[]): Promise<void>;
  };
  JobDispatcher: {
    job?: Job;
    _job?: Job;
    jobResult: Promise<{ didFail: boolean }>;
    runInWorker(worker: WorkerHost): void;
  };
  WorkerMain: WorkerMain;
  Fixture: Fixture;
}

export type Resolve = (importer: string, specifier: string) => string | undefined;

/** Each is called when Playwright has defined that name. */
export type Hooks = { [Name in keyof Classes]: (defined: { prototype: Classes[Name] }) => void } & {
  rootTestType(defined: { fixtures: unknown[] }, folder: string): void;
  resolveHook(defined: Resolve): void;
};

export function onDefinitions(hooks: Hooks): void {
  const handOver = (folder: string, defined: Record<keyof Hooks, never>): void => {
    const { version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
    const [major = 0, minor = 0] = String(version).split(".").map(Number);
    if (major < 1 || (major === 1 && minor < OLDEST)) giveUp(`Playwright ${version} is too old`);
    for (const name of Object.keys(defined) as (keyof Hooks)[]) hooks[name](defined[name], folder);
  };
  Object.defineProperty(globalThis, Symbol.for(HAND_OVER), { value: handOver, configurable: true });

  const prototype = Module.prototype as unknown as {
    _compile(text: string, file: string, ...rest: unknown[]): unknown;
  };
  around(prototype, "_compile", (_, compile, text, file, ...rest) => {
    const folder = OWN_MODULE.exec(file)?.[1];
    const found = folder ? Array.from(text.matchAll(DEFINITION), (match) => match.slice(1).join("")) : [];
    const names = found.filter((name) => Object.hasOwn(hooks, name)).join();
    const line = `\n;globalThis[Symbol.for("${HAND_OVER}")](${JSON.stringify(folder)}, { ${names} });`;
    return compile(names ? text + line : text, file, ...rest);
  });
}

/** Each new context of the Playwright in `folder` waits for `listener`, whoever makes it. */
export function onContexts(folder: string, listener: (context: BrowserContext) => Promise<void>): void {
  const { _instrumentation } = createRequire(`${folder}/`)("playwright-core");
  if (!_instrumentation) giveUp("this Playwright hides its browser contexts");
  // The second is its older name.
  _instrumentation.addListener({
    runAfterCreateBrowserContext: listener,
    onDidCreateBrowserContext: listener,
  });
}

type Method = (...args: never[]) => unknown;

/** Replaces a method by `wrapper`, which is given its object and the original. */
export function around<Self extends Record<Name, Method>, Name extends string>(
  prototype: Self,
  name: Name,
  wrapper: (self: Self, original: Self[Name], ...args: Parameters<Self[Name]>) => ReturnType<Self[Name]>,
): void {
  const original = prototype[name];
  if (typeof original !== "function") giveUp(`this Playwright has no ${name}, which the hook needs`);
  prototype[name] = function (this: Self, ...args: Parameters<Self[Name]>) {
    return wrapper(this, original.bind(this) as Self[Name], ...args);
  } as Self[Name];
}

export function suitesOf(test: Test | undefined): Suite[] {
  const suites: Suite[] = [];
  for (let suite = test?.parent; suite; suite = suite.parent) suites.unshift(suite);
  return suites;
}

export function isSkipped(test: Test): boolean {
  return test.expectedStatus === "skipped";
}

/** Never goes on without isolation. */
export function giveUp(why: string, help = SUPPORTED): never {
  writeSync(2, `x ${why}, so its tests can't be given forks\n  help: ${help}\n`);
  process.exit(2);
}
