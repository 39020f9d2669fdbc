/** One edit without forkspec: on warm development servers, saves a file and starts Playwright Test at once. */

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import postgres from "postgres";
import type { ViteJob } from "../../engines/playwright";
import { inImage, mountImage, mountScratch, rootOf } from "../images";
import { readJob, runPlaywright } from "../job";
import { accepts, databaseUrl, prepareNamespaces, serve, servePostgres, until } from "../servers";
import { serverPid } from "./api";

const { chromiumFolder, app, db, edit } = readJob<ViteJob>();
mountScratch(chromiumFolder);
prepareNamespaces();
mountImage(db);
mountImage(app, app.workdir);
const project = rootOf(app) + app.workdir;

await servePostgres(db);
const sql = postgres(databaseUrl("postgres"), { max: 1, onnotice: () => {} });
for (const name of readdirSync(`${project}/migrations`).sort()) {
  await sql.unsafe(readFileSync(`${project}/migrations/${name}`, "utf8"));
}
const env = { DATABASE_URL: databaseUrl("postgres"), HOME: "/tmp" };
for (const script of ["api", "web"]) serve(inImage(app, "root", ["npm", "run", script], env));
for (const port of [3000, 5173]) await until(() => accepts(port));
runPlaywright(import.meta.dir);

await sql`truncate users cascade`;
const before = { OLD_PID: String(await serverPid()), SAVED_AT: String(Date.now()) };
writeFileSync(`${project}/${edit.path}`, edit.text);
runPlaywright(import.meta.dir, before);
process.exit(0);
