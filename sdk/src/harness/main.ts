/** `main.ts <suite folder> [socket name]`: runs setups and tests at the runner's request. */

import { recordGlobalFetch } from "../ops/fetch";
import { SuiteError } from "../source/problem";
import { type JobMessage, RunnerConnection } from "./connection";
import { Jobs } from "./jobs";
import { serveSdk } from "./load";
import { replaceGenerators, reseed } from "./random";

function serve(folder: string, socketName: string): void {
  replaceGenerators();
  recordGlobalFetch();
  serveSdk();

  const runner = new RunnerConnection();
  const jobs = new Jobs(folder, (request) => runner.call(request));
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

  const run = async (message: JobMessage): Promise<void> => {
    const failure =
      message.type === "setup"
        ? await jobs.setup(message.service)
        : await jobs.test(message.module, message.group, message.name, (event) =>
            runner.send({ type: "event", event }),
          );
    runner.send({ type: "done", job: message.job, failure });
  };
  runner.listen(socketName, { connected: reseed, job: (message) => void run(message) });
}

const [folder, socketName = "forkspec-harness"] = process.argv.slice(2);
if (folder === undefined) {
  console.error("usage: main.ts <suite folder> [socket name]");
  process.exit(2);
}
serve(folder, socketName);
