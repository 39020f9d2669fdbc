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

  let connections = 0;
  const underWay = new Set<Promise<unknown>>();
  const run = async (message: JobMessage): Promise<void> => {
    const [connection, earlier] = [connections, [...underWay]];
    const work = jobs.perform(message).catch(errorFailure);
    underWay.add(work);
    const failure = await work;
    underWay.delete(work);
    if (message.type === "abandon") await Promise.all(earlier);
    // On a later connection its number would be another job's.
    if (connection === connections) sendAfterFacts({ type: "done", job: message.job, failure });
  };
  const connected = (): void => {
    connections++;
    reseed();
    distrustListings();
  };
  runner.listen(socketName, { connected, job: (message) => void run(message) });
}
