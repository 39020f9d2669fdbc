/** Takes the runner's jobs, and reports how each ended. */

import { recordGlobalFetch } from "../api/ops/fetch";
import { distrustListings } from "../core/reads/imports";
import { type JobMessage, runner } from "../core/runner";
import { SuiteError } from "../core/source/problem";
import { watchRaces } from "../core/timeline/awaiting";
import { sendAfterFacts } from "../core/timeline/for-masking";
import { noteRace } from "../core/timeline/late-checks";
import { watchBoot } from "./boot/renewal";
import { errorFailure } from "./failure";
import { Jobs } from "./jobs";
import { serveSdk } from "./loading/load";
import { reseed } from "./random";

export function serve(folder: string, socketName: string, environmentFile: string): void {
  recordGlobalFetch();
  watchRaces(noteRace);
  serveSdk();
  watchBoot();

  const jobs = new Jobs(folder, environmentFile);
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

  const run = async (message: JobMessage): Promise<void> =>
    sendAfterFacts({
      type: "done",
      job: message.job,
      failure: await jobs.perform(message).catch(errorFailure),
    });
  const connected = (): void => {
    reseed();
    distrustListings();
  };
  runner.listen(socketName, { connected, job: (message) => void run(message) });
}
