/** Runs setups and tests, and decides whether they passed. */

import { type DefinedProject, loading } from "../api/define/environment";
import { connectEarly, noteRunning } from "../api/define/setups";
import type { DefinedTest } from "../api/define/test";
import { assert } from "../api/expect/assert";
import { bufferBodies } from "../api/ops/unread";
import { beginBoot } from "../core/reads/journal";
import { type JobMessage, runner } from "../core/runner";
import { SuiteError } from "../core/source/problem";
import type { Attach } from "../core/timeline/attachments";
import { handOn } from "../core/timeline/awaiting";
import { sendAfterFacts } from "../core/timeline/for-masking";
import { Job } from "../core/timeline/job";
import { lateCheck } from "../core/timeline/late-checks";
import type { Event, JobFailure, Location, ToHarness } from "../core/wire";
import { expect, expectRaw } from "../features/expect";
import { Fakes } from "../features/fakes/fakes";
import { beginGoldens } from "../features/goldens/files";
import { finishBoot, renewBoot } from "./boot/renewal";
import { checkSameEnvironment } from "./boot/same-environment";
import { Contexts } from "./context";
import { errorFailure, obligationFailure, problemFailure } from "./failure";
import { invoke } from "./invoke";
import { importModule, loadProject } from "./loading/load";
import { loadProblem } from "./loading/problem";
import { describeSnippetValue, runSnippet } from "./snippet";
import { collectSoftFailures } from "./soft-failures";

/** How long a failed test waits for response bodies that its report should show. */
const BODY_GRACE_MS = 100;
/** How long a test that has passed so far waits for fakes that are still answering. */
const FAKE_GRACE_MS = 2000;
/** How long it waits for the assertions that it has left for later. */
const LATE_CHECK_GRACE_MS = 2000;

interface LoadedSuite {
  project: DefinedProject;
  contexts: Contexts;
  fakes: Fakes;
}

type TestJob = Extract<ToHarness, { type: "test" }>;

const sendEvent = (event: Event): void => sendAfterFacts({ type: "event", event });

const toBase64 = (bytes: Uint8Array | string): string =>
  (typeof bytes === "string" ? Buffer.from(bytes) : bytes).toBase64();

const sendAttachment: Attach = (kind, name, bytes) => {
  if (typeof bytes === "object" && "start" in bytes)
    runner.send({ type: "repetition", kind, name, ...bytes });
  else runner.send({ type: "attachment", kind, name, base64: toBase64(bytes) });
};

export class Jobs {
  readonly #suite: Promise<LoadedSuite>;
  /** What each test on the path to this fork returned. */
  readonly #results = new Map<DefinedTest, unknown>();
  /** For each running job, a function that fails it. */
  readonly #running = new Set<(failure: JobFailure) => void>();
  /** An error that came while no job ran. It fails the next one rather than go unseen. */
  #unclaimed: JobFailure | null = null;

  constructor(
    private readonly folder: string,
    private readonly environmentFile: string,
  ) {
    this.#suite = loadProject(folder).then((project) => {
      const fakes = new Fakes(project.environment.definition.fakes);
      fakes.listen((error, kind) => this.failRunning(error, kind));
      return { project, fakes, contexts: new Contexts(project.environment, fakes) };
    });
    // Each job reports it.
    this.#suite.catch(() => {});
  }

  /** For errors that no `await` leads to. */
  failRunning(error: unknown, kind?: string): void {
    const failure = errorFailure(error);
    if (kind) failure.message = `${kind}: ${failure.message}`;
    for (const fail of this.#running) fail(failure);
    if (this.#running.size > 0) return;
    console.error(failure.message);
    const message = `before this began, earlier code failed: ${failure.message}`;
    this.#unclaimed ??= { ...failure, message, kind: "misuse" };
  }

  async perform(job: JobMessage): Promise<JobFailure | null> {
    switch (job.type) {
      case "setup":
        return (await this.#check()) ?? this.#setup(job.service);
      // For a stored boot whose modules have been edited.
      case "load": {
        const unfit = await this.#check();
        if (!unfit) await renewBoot((await this.#suite).fakes);
        return unfit;
      }
      case "test": {
        const failure = await this.#test(job);
        if (!job.fails || failure?.kind !== "misuse") return failure;
        return { ...failure, message: `misuse in a test marked \`fails\`: ${failure.message}` };
      }
      case "eval":
        return this.#evaluate(job.code);
      case "abandon": {
        for (const fail of this.#running) fail(errorFailure(new Error("it was abandoned")));
        const unclaimed = this.#unclaimed;
        this.#unclaimed = null;
        return unclaimed;
      }
      case "invoke":
        return this.#invoke(job);
      case "settle":
        await (await this.#suite).contexts.settlePages();
        return null;
      case "debug":
        await (await import("./debug/start")).startDebugging(job);
        return null;
      case "record":
        (await this.#suite).fakes.record(job.fakes);
        return null;
    }
  }

  /** The environment's comes last. */
  async #setup(service: string | null): Promise<JobFailure | null> {
    const { project, contexts } = await this.#suite;
    const { definition, wire } = project.environment;
    const location = wire.services.find(({ name }) => name === service)?.location ?? null;
    const failure = await this.#run(new Job(null), location, async () => {
      const found = service === null ? definition : definition.services[service];
      if (!found) throw new SuiteError(`there is no service "${service}"`, SAME_EVERY_TIME, null);
      beginBoot();
      noteRunning(
        service === null ? "the environment's setup" : `the setup of service "${service}"`,
        found.setup,
      );
      if (service !== null) return definition.services[service]?.setup?.(contexts.forService(service));
      const ctx = contexts.forEnvironment();
      await connectEarly(definition.services, ctx.svc);
      return definition.setup?.(ctx);
    });
    if (service === null && !failure) finishBoot();
    return failure;
  }

  async #check(): Promise<JobFailure | null> {
    try {
      const { wire, clockStart } = (await this.#suite).project.environment;
      checkSameEnvironment(wire, this.environmentFile, clockStart);
      return null;
    } catch (error) {
      return problemFailure(loadProblem(error, `${this.folder}/index.ts`, this.folder));
    }
  }

  async #test({ module, group, name, update }: TestJob): Promise<JobFailure | null> {
    let suite: LoadedSuite;
    try {
      suite = await this.#suite;
      await importModule(module);
    } catch (error) {
      return problemFailure(loadProblem(error, module, this.folder));
    }
    const test = suite.project.tests.find((test) => test.name === name && Bun.deepEquals(test.group, group));
    if (!test) {
      return errorFailure(
        new SuiteError(`${module} did not define "${name}" this time`, SAME_EVERY_TIME, null),
      );
    }
    // Ops and recordings count from one moment, and waking a page takes a while.
    const job = new Job(sendEvent);
    suite.contexts.beforeTest(sendAttachment);
    beginGoldens(job, { module, group, name, update });
    const runBody = async (): Promise<void> => {
      if (test.parent && !this.#results.has(test.parent)) {
        throw new SuiteError(
          `its parent "${test.parent.name}" has not run in this fork`,
          null,
          test.location,
        );
      }
      this.#results.set(test, undefined);
      const { body } = test;
      this.#results.set(test, await body(suite.contexts.forTest(test, this.#results)));
      if (job.obligations.size > 0) handOn(this.#results.get(test));
    };
    const failure = await this.#run(job, test.location, runBody, test.settings.fails);
    if (failure && !test.settings.fails) this.#results.delete(test);
    await suite.contexts.afterTest(failure !== null);
    return failure;
  }

  /** `ctx.parent` is what the last test that passed in this fork returned. */
  async #evaluate(code: string): Promise<JobFailure | null> {
    const { contexts } = await this.#suite;
    const ctx = Object.assign(contexts.forEnvironment(), { parent: [...this.#results.values()].at(-1) });
    contexts.beforeTest(sendAttachment);
    const job = new Job(sendEvent);
    const failure = await this.#run(job, null, async () => {
      const value = await describeSnippetValue(await runSnippet(code, { ctx, assert, expect, expectRaw }));
      if (!job.ended) runner.send({ type: "value", ...value });
    });
    // Its pages are wanted whether it has failed or not.
    await contexts.afterTest(true);
    return failure;
  }

  async #invoke({ path, args }: Extract<ToHarness, { type: "invoke" }>): Promise<JobFailure | null> {
    const { contexts } = await this.#suite;
    return this.#run(new Job(sendEvent), null, async () => {
      runner.send({ type: "value", printed: "", json: await invoke(contexts.forEnvironment(), path, args) });
    });
  }

  /** `place` stands in when a failure has no frame of the user's. */
  async #run(
    job: Job,
    place: Location | null,
    body: () => unknown,
    fails = false,
  ): Promise<JobFailure | null> {
    const failures: JobFailure[] = this.#unclaimed ? [this.#unclaimed] : [];
    this.#unclaimed = null;
    const soft = collectSoftFailures(job, place);
    const over = Promise.withResolvers<void>();
    const fail = (failure: JobFailure): void => {
      failures.push(failure);
      over.resolve();
    };
    const checkObligations = (): void => {
      const owed = [...job.obligations].find(({ excused }) => !excused);
      if (owed) fail(obligationFailure(owed));
    };

    if (failures.length === 0) {
      this.#running.add(fail);
      job
        .run(async () => await body())
        .then(checkObligations, (error) => fail(errorFailure(error)))
        .catch((error) => fail(errorFailure(new Error(`it threw a value that can't be read: ${error}`))))
        .finally(over.resolve);
      await over.promise;
      // A rejection that nobody handles is reported only after the current turn of the event loop.
      await new Promise(setImmediate);
      checkObligations();
    }
    if (failures.length === 0 && lateCheck(job)) {
      await waitWhile(() => failures.length === 0 && lateCheck(job) !== undefined, LATE_CHECK_GRACE_MS);
      await new Promise(setImmediate);
      const late = lateCheck(job);
      if (late) fail(obligationFailure(late));
      checkObligations();
    }
    if (failures.length === 0) {
      const calls = [...job.fakeCalls];
      const answering = (): boolean => failures.length === 0 && calls.some((call) => job.fakeCalls.has(call));
      await waitWhile(answering, FAKE_GRACE_MS);
      await bufferBodies(job.unread);
    }
    // The code that defined it may have caught the refusal.
    if (loading.lateTest) fail(errorFailure(loading.lateTest));
    loading.lateTest = undefined;
    await waitWhile(() => failures.length > 0 && job.recordings.size > 0, BODY_GRACE_MS);
    this.#running.delete(fail);
    job.end(failures.length + soft.length > 0);
    const first = (fails ? findMisuse(job, failures) : undefined) ?? failures[0] ?? soft[0];
    return first ? { ...first, location: first.location ?? place } : null;
  }
}

async function waitWhile(condition: () => boolean, limitMs: number): Promise<void> {
  const deadline = performance.now() + limitMs;
  while (condition() && performance.now() < deadline) await Bun.sleep(2);
}

function findMisuse(job: Job, [first]: JobFailure[]): JobFailure | undefined {
  if (!first) return undefined;
  // An assertion on an op that lacks its await fails too, for the wrong reason.
  const forgotten = [...job.obligations].find(({ chained }) => chained === false);
  return first.kind === "misuse" ? first : forgotten && obligationFailure(forgotten);
}

const SAME_EVERY_TIME = "a suite must define the same names every time that it is loaded";
