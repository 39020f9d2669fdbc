/** Takes the runner's jobs, and reports how each ended. */

import { recordGlobalFetch } from "../api/ops/fetch";
import { distrustListings } from "../core/reads/imports";
import { SuiteError } from "../core/source/problem";
import { watchRaces } from "../core/timeline/awaiting";
import { factsBefore } from "../core/timeline/for-masking";
import { noteRace } from "../core/timeline/late-checks";
import type { FromHarness, JobFailure } from "../core/wire";
import { watchBoot } from "./boot/renewal";
import { type JobMessage, RunnerConnection } from "./connection";
import { errorFailure } from "./failure";
import { Jobs } from "./jobs";
import { serveSdk } from "./loading/load";
import { reseed } from "./random";

export function serve(folder: string, socketName: string, environmentFile: string): void {
  recordGlobalFetch();
  watchRaces(noteRace);
  serveSdk();
  watchBoot();

  const runner = new RunnerConnection();
  const jobs = new Jobs(folder, environmentFile, (request) => runner.call(request));
  process.on("uncaughtException", (error) => jobs.failRunning(error, "uncaught exception"));
  process.on("unhandledRejection", (error) => jobs.failRunning(error, "unhandled rejection"));
  process.exit = (code) => {
    const error = new SuiteError(
      `process.exit(${code ?? ""}) was called`,
      "return to pass, or throw to fail",
    );
    // The job fails even if the caller catches this.
    jobs.failRunning(error);
    throw error;
  };

  const send = (message: FromHarness): void => {
    for (const one of [...factsBefore(message), message]) runner.send(one);
  };
  const perform = (message: JobMessage): Promise<JobFailure | null> => {
    switch (message.type) {
      case "setup":
        return jobs.setup(message.service);
      case "load":
        return jobs.load();
      case "test":
        return jobs.test(message, send);
      case "eval":
        return jobs.evaluate(message.code, send);
      case "record":
        return jobs.record(message.fakes);
    }
  };
  const run = async (message: JobMessage): Promise<void> =>
    send({ type: "done", job: message.job, failure: await perform(message).catch(errorFailure) });
  const connected = (): void => {
    reseed();
    distrustListings();
  };
  runner.listen(socketName, { connected, job: (message) => void run(message) });
}
