/**
 * One run of the baseline: starts Postgres and a Redmine for each worker, then Playwright Test.
 * It is the first process of new network, mount and PID namespaces, so all of it ends when it does.
 */

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, openSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { postgres } from "../../sdk/src/features/components/postgres";
import type { Baseline } from "../engines/playwright";
import { BODIES, CHROMIUM, databaseOf, portOf, SCRATCH, urlOf } from "./places";

if (process.pid !== 1) throw new Error("this mounts file systems: let bench/run start it");
const { redmine, chromiumRoot, jobs, filter, stem }: Baseline = JSON.parse(process.argv[2] ?? "");
const workers = Array.from({ length: jobs }, (_, index) => index);
const log = openSync(`${stem}-servers.log`, "w");

function system(program: string, ...args: string[]): void {
  execFileSync(program, args, { stdio: "inherit" });
}

/** The image's own files, read-only and at full speed. What is written to /var or /tmp stays in memory. */
function mountImage(name: string, image: string): string {
  const [root, upper, work] = [`${SCRATCH}/${name}`, `${SCRATCH}/${name}-upper`, `${SCRATCH}/${name}-work`];
  for (const folder of [root, upper, work]) mkdirSync(folder);
  system("mount", "--bind", "--read-only", image, root);
  const layers = `lowerdir=${image}/var,upperdir=${upper},workdir=${work}`;
  system("mount", "-t", "overlay", "-o", layers, "overlay", `${root}/var`);
  for (const path of ["/tmp", SCRATCH]) system("mount", "-t", "tmpfs", "tmpfs", root + path);
  for (const path of ["/dev", "/proc", `${SCRATCH}/tmp`]) {
    system("mount", "--mkdir", "--rbind", path, root + path);
  }
  return root;
}

function inImage(user: string, command: readonly string[], env: Record<string, string> = {}): string[] {
  const variables = [...redmine.env, ...Object.entries(env)].map(([name, value]) => `${name}=${value}`);
  return [`--userspec=${user}:${user}`, root, "env", "-i", "-C", redmine.workdir, ...variables, ...command];
}

function serve(args: string[]): void {
  spawn("chroot", args, { stdio: ["ignore", log, log] }).on("exit", () => {
    console.error(`a server ended: see ${stem}-servers.log`);
    process.exit(1);
  });
}

async function until(ready: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = Date.now() + 120_000;
  while (!(await ready())) {
    if (Date.now() > deadline) throw new Error(`a server did not start: see ${stem}-servers.log`);
    await Bun.sleep(25);
  }
}

function accepts(port: number): Promise<boolean> {
  return new Promise<boolean>((resolve) => {
    const socket = connect(port, "127.0.0.1", () => resolve(Boolean(socket.destroy())));
    socket.on("error", () => resolve(false));
  });
}

system("ip", "link", "set", "lo", "up");
for (const path of [SCRATCH, "/dev/shm"]) system("mount", "-t", "tmpfs", "tmpfs", path);
mkdirSync(`${SCRATCH}/tmp`);
const root = mountImage("redmine", redmine.root);
const browser = `chroot ${mountImage("browser", chromiumRoot)} /usr/lib/chromium/chromium-headless-shell`;
writeFileSync(CHROMIUM, `#!/bin/sh\nexec ${browser} "$@"\n`, { mode: 0o755 });

const start = performance.now();
serve(inImage("postgres", postgres().command as string[]));
await until(() => spawnSync("chroot", inImage("postgres", ["pg_isready"])).status === 0);
for (const worker of workers) {
  system("chroot", ...inImage("postgres", ["createdb", "--template", "redmine", databaseOf(worker)]));
  const env = { DATABASE_URL: urlOf(databaseOf(worker)), RAILS_LOG_TO_STDOUT: "1" };
  serve(inImage("www-data", ["puma", "--bind", `tcp://127.0.0.1:${portOf(worker)}`], env));
}
for (const worker of workers) await until(() => accepts(portOf(worker)));
const serversMs = performance.now() - start;

const { status } = spawnSync("node", ["node_modules/@playwright/test/cli.js", "test", `--workers=${jobs}`], {
  cwd: import.meta.dir,
  stdio: "inherit",
  env: {
    PATH: process.env.PATH,
    HOME: `${SCRATCH}/tmp`,
    TMPDIR: `${SCRATCH}/tmp`,
    // Playwright keeps the compiled tests from one run to the next.
    PWTEST_CACHE_DIR: `${import.meta.dir}/node_modules/.cache`,
    FILTER: filter ?? "",
  },
});
const wallMs = performance.now() - start;
if (status !== 0) process.exit(1);
copyFileSync(BODIES, `${stem}.jsonl`);
writeFileSync(`${stem}.json`, JSON.stringify({ serversMs, wallMs }));
process.exit(0);
