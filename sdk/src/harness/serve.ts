/** Takes the runner's jobs, and reports how each ended. */

import { recordGlobalFetch } from "../ops/fetch";
import { watchBoot } from "../reads/boot";
import { distrustListings } from "../reads/imports";
import { attach } from "../reads/journal";
import { SuiteError } from "../source/problem";
import { watchRaces } from "../timeline/awaiting";
import { factsBefore } from "../timeline/for-masking";
import { noteRace } from "../timeline/late-checks";
import type { Failure, FromHarness, Request } from "../wire";
import { type JobMessage, RunnerConnection } from "./connection";
import { errorFailure } from "./failure";
import { Jobs } from "./jobs";
import { serveSdk } from "./load";
import { reseed } from "./random";

/** The harness keeps track of what these requests do. */
const LASTING: Record<Exclude<Request["type"], "exec" | "logs">, string> = {
  startService: "a setup started a service",
  stopService: "a setup stopped a service",
  restartService: "a setup restarted a service",
  cuts: "a setup cut the network",
  upstream: "the boot recorded a fake",
  openTerminal: "a setup opened a terminal",
  useTerminal: "a setup opened a terminal",
};

export function serve(folder: string, socketName: string, environmentFile: string): void {
  recordGlobalFetch();
  watchRaces(noteRace);
  serveSdk();
  watchBoot();

  const runner = new RunnerConnection();
  const jobs = new Jobs(folder, environmentFile, (request) => {
    if (request.type !== "exec" && request.type !== "logs") attach(LASTING[request.type]);
    return runner.call(request);
  });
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
  const perform = (message: JobMessage): Promise<Failure | null> => {
    switch (message.type) {
      case "setup":
        return jobs.setup(message.service);
      case "load":
        return jobs.load();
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
  const connected = (): void => {
    reseed();
    distrustListings();
  };
  runner.listen(socketName, { connected, job: (message) => void run(message) });
}
