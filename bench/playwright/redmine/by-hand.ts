/** One run without forkspec. For `reset`, it first starts Postgres and a Redmine for each worker. */

import { inImage, mountImage, mountScratch, system } from "../images";
import { runPlaywright, writeResult } from "../job";
import { accepts, databaseUrl, prepareNamespaces, servePostgres, until } from "../servers";
import { databaseOf, job, portOf } from "./places";
import { serveRedmine } from "./stack";

const { redmine, jobs } = job;
mountScratch(job.chromiumFolder);
prepareNamespaces();
mountImage(redmine);

const start = performance.now();
if (job.isolation === "reset") {
  const workers = Array.from({ length: jobs }, (_, index) => index);
  await servePostgres(redmine);
  for (const worker of workers) {
    const database = databaseOf(worker);
    system("chroot", ...inImage(redmine, "postgres", ["createdb", "--template", "redmine", database]));
    serveRedmine(worker, databaseUrl(database));
  }
  for (const worker of workers) await until(() => accepts(portOf(worker)));
}
const serversMs = performance.now() - start;

runPlaywright(import.meta.dir);
writeResult({ serversMs, wallMs: performance.now() - start });
process.exit(0);
