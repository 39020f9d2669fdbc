/** Takes the runner's jobs, and reports how each ended. */

import { recordGlobalFetch } from "../ops/fetch";
import { SuiteError } from "../source/problem";
import { watchRaces } from "../timeline/awaiting";
import type { Failure, FromHarness } from "../wire";
import { type JobMessage, RunnerConnection } from "./connection";
import { errorFailure } from "./failure";
import { Jobs } from "./jobs";
import { serveSdk } from "./load";
import { reseed } from "./random";

export function serve(folder: string, socketName: string, environmentFile: string): void {
  recordGlobalFetch();
  watchRaces();
  serveSdk();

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

  const send = (message: FromHarness): void => runner.send(message);
  const perform = (message: JobMessage): Promise<Failure | null> => {
    switch (message.type) {
      case "setup":
        return jobs.setup(message.service);
      case "test":
        return jobs.test(message.module, message.group, message.name, message.fails, send);
      case "eval":
        return jobs.evaluate(message.code, send);
      case "record":
        return jobs.record(message.fakes);
    }
  };
  const run = async (message: JobMessage): Promise<void> =>
    send({ type: "done", job: message.job, failure: await perform(message).catch(errorFailure) });
  runner.listen(socketName, { connected: reseed, job: (message) => void run(message) });
}
