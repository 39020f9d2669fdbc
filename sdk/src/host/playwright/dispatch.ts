/** In Playwright's main process: which tests run, and which state each job starts from. */

import type { Api } from "../api";
import { takeLooks } from "../looked";
import {
  type Config,
  giveUp,
  isSkipped,
  type Job,
  type Suite,
  suitesOf,
  type Test,
  type WorkerHost,
  type WorkerNews,
} from "./internals";
import { SetupLines } from "./setup-lines";
import { findUnits, joinByFile } from "./units";

const UNAFFECTED = "forkspec: no change affects it";

/** One `playwright test`, or one press of a button in its UI. */
interface Run {
  root: Suite;
  lines: SetupLines;
  units: Map<Test, string>;
  /** By the project, as at the start of its phase. */
  starts: Map<string, number>;
}

const projectOf = (test: Test | undefined): string => test?.parent.project()?.name ?? "";

export class Dispatch {
  hasWebServer = false;
  #base: number | undefined;
  #run: Run | undefined;
  /** The state that each line has reached, and when its last job will have ended. */
  readonly #heads = new Map<string, number>();
  readonly #turns = new Map<string, Promise<unknown>>();
  readonly #hooked = new WeakSet<WorkerHost>();

  constructor(private readonly api: Api) {}

  /** Before the specs are loaded, which each worker does again for itself. */
  async afterGlobalSetup(): Promise<number> {
    const unknown = this.hasWebServer ? "what the webServer on the host reads is not known" : null;
    const inputs = { loaded: [], looked: takeLooks(), unused: [], unknown };
    this.#base = (await this.api.ask("snapshot", { inputs })).snapshot;
    // A global teardown may need what its setup has left open. A web server must connect anew.
    if (this.hasWebServer || (await this.api.ask("status")).held.length === 0) await this.api.ask("release");
    return this.#base;
  }

  /** The jobs of one phase. Tests that are left out get jobs of their own, which need no worker. */
  async planPhase(jobs: Job[], config: Config): Promise<Job[]> {
    const [root] = suitesOf(jobs[0]?.tests[0]);
    if (!root) return jobs;
    const base = this.#base ?? (await this.afterGlobalSetup());
    const { lines, starts } = this.#run?.root === root ? this.#run : await this.#beginRun(root, config);
    for (const project of new Set(jobs.map((job) => projectOf(job.tests[0])))) {
      const reached = lines.linesBefore(project).flatMap((line) => this.#heads.get(line) ?? []);
      starts.set(project, reached[0] ?? base);
    }
    const isLeftOut = (test: Test): boolean => test.annotations.some((it) => it.description === UNAFFECTED);
    const split = (job: Job): Job[] =>
      [false, true].map((left) => ({ ...job, tests: job.tests.filter((it) => isLeftOut(it) === left) }));
    const whole = (await this.api.welcome).isolate === "file" ? joinByFile(jobs) : jobs;
    return whole.flatMap(split).filter((job) => job.tests.length > 0);
  }

  /** Adds our orders to the job that is about to be sent, which a setup holds back until its turn. */
  accompany(job: Job, worker: WorkerHost, result: Promise<{ didFail: boolean }>): void {
    const { lines, units, starts } = this.#run ?? giveUp("this Playwright runs jobs without its dispatcher");
    const project = projectOf(job.tests[0]);
    const line = lines.lineOf(project);
    const turn = line === undefined ? undefined : this.#turns.get(line);
    if (line !== undefined) this.#turns.set(line, Promise.all([turn, result]));

    const send = worker.runTestGroup;
    worker.runTestGroup = async (payload) => {
      worker.runTestGroup = send;
      await turn;
      const head = line === undefined ? undefined : this.#heads.get(line);
      const forkspec = {
        from: head ?? starts.get(project) ?? giveUp("this Playwright runs a job outside its phase"),
        units: Object.fromEntries(job.tests.map((test) => [test.id, line ?? units.get(test) ?? test.id])),
        isSetup: line !== undefined,
      };
      send.call(worker, { ...payload, forkspec });
    };

    let isUnfit = false;
    const hear = (news: WorkerNews): void => {
      this.#hooked.add(worker);
      isUnfit ||= news.kind === "unfit";
      if (news.kind === "left" && line !== undefined) this.#advance(line, news.snapshot);
    };
    worker.on("forkspec", hear);
    // This comes before Playwright's own look at the result, which stops a worker that has failed.
    void result.then((ended) => {
      worker.off("forkspec", hear);
      if (!this.#hooked.has(worker) && !ended.didFail) giveUp("Playwright's worker did not load the hook");
      ended.didFail ||= isUnfit;
    });
  }

  async #beginRun(root: Suite, config: Config): Promise<Run> {
    const lines = new SetupLines(config.projects);
    const tests = root.allTests().filter((test) => !isSkipped(test));
    const units = findUnits(tests, (await this.api.welcome).isolate);
    const setups = tests.filter((test) => lines.lineOf(projectOf(test)) !== undefined);
    // In the UI, a setup that is not run again keeps its state.
    for (const test of setups) this.#heads.delete(lines.lineOf(projectOf(test)) ?? "");

    const byUnit = new Map<string, Test[]>();
    for (const [test, unit] of units) byUnit.set(unit, [...(byUnit.get(unit) ?? []), test]);
    const groups = [...byUnit.values()];
    const reasons = await this.api.ask("select", {
      groups: groups.map((group) => group.map((test) => test.id)),
      settings: setups.map((test) => test.id).join(),
    });
    // Whatever runs needs its setups, and those their teardowns.
    const teardowns = config.projects.map((project) => project.teardown);
    const isNeeded = (test: Test): boolean =>
      reasons.some(Boolean) && (setups.includes(test) || teardowns.includes(projectOf(test)));
    for (const test of groups.filter((_, index) => !reasons[index]).flat()) {
      if (isNeeded(test)) continue;
      test.expectedStatus = "skipped";
      test.annotations.push({ type: "skip", description: UNAFFECTED });
    }
    this.#run = { root, lines, units, starts: new Map() };
    return this.#run;
  }

  #advance(line: string, snapshot: number): void {
    const last = this.#heads.get(line);
    this.#heads.set(line, snapshot);
    if (last !== undefined && ![...(this.#run?.starts.values() ?? [])].includes(last)) {
      this.api.ask("release", { snapshot: last }).catch((error) => giveUp(error.message));
    }
  }
}
