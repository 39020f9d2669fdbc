/**
 * In a worker: a fork for each unit of tests.
 *
 * What `beforeAll` and the worker's fixtures do is snapshotted, so that later forks have it too. Where
 * that can't be done, the worker is *tied* to its fork, and a new worker runs the next unit. So is one
 * that keeps a connection open, such as a database client's.
 */

import { writeFileSync } from "node:fs";
import type { HostInputs } from "../../core/wire";
import type { Api } from "../api";
import { makeFixture } from "../fixture";
import { takeLooks } from "../looked";
import type { Forkspec } from "../types";
import {
  giveUp,
  isSkipped,
  type Orders,
  type Payload,
  type Suite,
  suitesOf,
  type Test,
  type TestInfo,
  type WorkerMain,
} from "./internals";
import { Layers } from "./layers";
import type { ModuleGraph } from "./modules";

/** Playwright's terminal shows only this much of an attachment that is no file. */
const SHOWN_CHARACTERS = 300;

interface Running {
  test: Test;
  /** The tests of the job that will run after it. */
  later: Test[];
  /** Once its hooks have begun. */
  info?: TestInfo;
  /** Those that it has taken itself. */
  snapshots: number[];
}

export class WorkerForks {
  #job: { worker: WorkerMain; orders: Orders; file: string } | undefined;
  #running: Running | undefined;
  /** That of the fork, once a test of the job has one. */
  #unit: string | undefined;
  #isTied = false;
  /** Whether a test has gone back and forth by itself, so that an unused fork may not be the top layer's. */
  #hasStrayed = false;
  #configFile: string | undefined;
  readonly #specs = new Set<string>();
  readonly #layers: Layers;

  constructor(
    private readonly api: Api,
    private readonly modules: ModuleGraph,
  ) {
    this.#layers = new Layers(api);
  }

  get job(): { worker: WorkerMain; orders: Orders; file: string } {
    return this.#job ?? giveUp("this Playwright runs a test outside a job");
  }

  /** Before its file is loaded. */
  async beginJob(worker: WorkerMain, { file, forkspec }: Payload): Promise<void> {
    const orders = forkspec ?? giveUp("Playwright's main process did not load the hook");
    await this.api.welcome;
    worker.dispatchEvent("forkspec", { kind: "hooked" });
    this.#specs.add(file);
    [this.#job, this.#unit, this.#layers.base] = [{ worker, orders, file }, undefined, orders.from];
    await this.api.ask("fork", { from: this.#layers.top, lazy: true });
  }

  async runTest(test: Test, endsJob: boolean, run: () => Promise<void>): Promise<void> {
    const { worker, orders } = this.job;
    const all = suitesOf(test)[0]?.allTests() ?? [];
    const running: Running = {
      test,
      later: all.slice(all.indexOf(test) + 1).filter((it) => !isSkipped(it)),
      snapshots: [],
    };
    this.#running = running;
    if (!isSkipped(test)) {
      if (orders.units[test.id] !== this.#unit) await this.#beginUnit(test);
      await this.api.ask("begin", { test: test.id, name: test.titlePath().filter(Boolean).join(" › ") });
    }
    await run();

    if (orders.isSetup && !worker._isStopped && (endsJob || this.#mayBeRetriedFromHere(running))) {
      const { snapshot } = await this.api.ask("snapshot", { keep: true, inputs: this.#inputs(true) });
      worker.dispatchEvent("forkspec", { kind: "left", snapshot });
    }
    if (!isSkipped(test)) {
      const passed = running.info ? !hasFailed(running.info) : null;
      await this.api.ask("end", { passed, inputs: this.#inputs(true) });
    }
    for (const snapshot of running.snapshots) await this.api.ask("release", { snapshot });
    if (worker._isStopped || !(endsJob || this.#beginsOtherUnit(running.later[0]))) return;
    if (await this.#isUnfitFor(running.later[0])) {
      worker.dispatchEvent("forkspec", { kind: "unfit" });
      worker._isStopped = worker._didRunFullCleanup = true;
    } else if (endsJob && !orders.isSetup) {
      await this.#layers.moveTo([]);
      await this.api.ask("fork", { from: this.#layers.top, lazy: true });
    }
  }

  /** Playwright calls it for each suite of each test, and runs the hooks the first time. */
  async runBeforeAll(suite: Suite, info: TestInfo, run: () => Promise<void>): Promise<void> {
    const [running, isFirst] = [this.#running, !this.job.worker._activeSuites.has(suite)];
    if (running) running.info = info;
    this.#configFile = info.config.configFile;
    try {
      await run();
    } catch (error) {
      await this.#report(info, false);
      throw error;
    }
    const isInherited = running?.later.some(
      (it) => this.#beginsOtherUnit(it) && suitesOf(it).includes(suite),
    );
    if (!isFirst || !isInherited || this.#isTied) return;
    const snapshot = await this.#save();
    if (snapshot !== undefined) this.#layers.addHooks(snapshot, suite);
  }

  async setUpWorkerFixture(key: string, setUp: () => Promise<void>): Promise<void> {
    // A setup's jobs go on from each other, and so keep what this does.
    if (this.job.orders.isSetup) return setUp();
    const before = (await this.api.ask("status")).uses;
    const isAlone = before === 0 && !this.#hasStrayed;
    if (isAlone) await this.api.ask("fork", { from: this.#layers.top, setup: key });
    await setUp();
    if (isAlone) {
      const snapshot = await this.#save();
      if (snapshot !== undefined) this.#layers.addFixture(snapshot);
    } else if ((await this.api.ask("status")).uses !== before) {
      this.#isTied = true;
    }
  }

  /** After the test's own fixtures are torn down, and before `afterAll`. */
  async afterBody(info: TestInfo): Promise<void> {
    const next = this.#running?.later[0];
    await this.#report(info, next === undefined || this.#beginsOtherUnit(next));
    // Playwright then runs every `afterAll`, and tears its fixtures down, in this fork.
    if (this.#beginsOtherUnit(next) && (await this.#isUnfitFor(next))) this.job.worker._isStopped = true;
  }

  fixture(): Forkspec {
    return makeFixture(this.api, (snapshot) => {
      this.#hasStrayed = true;
      this.#running?.snapshots.push(snapshot);
    });
  }

  async #beginUnit(test: Test): Promise<void> {
    const isFirst = this.#unit === undefined;
    [this.#unit, this.#hasStrayed] = [this.job.orders.units[test.id], false];
    // A module that uses the environment as it loads won't do so again.
    if (isFirst && (await this.api.ask("status")).uses > 0) {
      this.#isTied = true;
      return;
    }
    await this.#layers.moveTo(suitesOf(test));
    await this.api.ask("fork", { from: this.#layers.top });
  }

  #beginsOtherUnit(test: Test | undefined): boolean {
    return test !== undefined && this.job.orders.units[test.id] !== this.#unit;
  }

  /** A serial group is retried from its start. */
  #mayBeRetriedFromHere({ test, later: [next] }: Running): boolean {
    const serial = suitesOf(test).find((suite) => suite._parallelMode === "serial");
    return next !== undefined && next.retries > 0 && !(serial && suitesOf(next).includes(serial));
  }

  async #isUnfitFor(next: Test | undefined): Promise<boolean> {
    return (
      this.#isTied ||
      !this.#layers.canMoveTo(suitesOf(next)) ||
      (await this.api.ask("status")).held.length > 0
    );
  }

  /** A snapshot of what has just been set up, if it is needed and would do. */
  async #save(): Promise<number | undefined> {
    const { uses, held } = await this.api.ask("status");
    if (held.length > 0 || (uses > 0 && !(await this.api.welcome).canSnapshot)) {
      this.#isTied = true;
      return undefined;
    }
    const { snapshot, changed } = await this.api.ask("snapshot", { inputs: this.#inputs(false) });
    if (changed || this.#hasStrayed) return snapshot;
    await this.api.ask("release", { snapshot });
    return undefined;
  }

  async #report(info: TestInfo, last: boolean): Promise<void> {
    const { failure, logs, shell } = await this.api.ask("check", { failed: hasFailed(info), last });
    for (const [service, text] of logs) attach(info, `${service}.log`, text);
    if (shell) attach(info, "forkspec", `Look around where it ended: ${shell}`);
    if (failure === null) return;
    // This is not the failure that `test.fail` expects.
    info.expectedStatus = "passed";
    throw Object.assign(new Error(failure), { stack: `Error: ${failure}` });
  }

  /** A layer needs no spec among them: each test that starts from it adds its own. */
  #inputs(withSpec: boolean): HostInputs {
    const own = [this.#configFile ?? [], withSpec ? this.job.file : []].flat();
    const unused = this.modules.onlyFor([...this.#specs], own);
    return { loaded: [], looked: takeLooks(), unused, unknown: null };
  }
}

function hasFailed({ status, expectedStatus }: TestInfo): boolean {
  return status !== expectedStatus && status !== "skipped";
}

function attach(info: TestInfo, name: string, text: string): void {
  const path = text.length > SHOWN_CHARACTERS ? info.outputPath(name) : undefined;
  if (path) writeFileSync(path, text);
  info.attachments.push({
    name,
    contentType: "text/plain",
    ...(path ? { path } : { body: Buffer.from(text) }),
  });
}
