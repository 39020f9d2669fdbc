/** `bench/faults/run`: brings about each part's faults, and counts what the checks find. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readlinkSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, release, totalmem } from "node:os";
import { join } from "node:path";
import { ROOT } from "../engines/bench";
import { findBinary } from "../engines/options";
import { Problem } from "../engines/problem";
import { KINDS } from "./finding";
import { makeToolbox } from "./ground";
import { type PartName, readOptions, USAGE } from "./options";
import { checks } from "./parts/checks";
import { disk } from "./parts/disk";
import { forks } from "./parts/forks";
import { kills } from "./parts/kills";
import { memory } from "./parts/memory";
import { FOLDER, type Part, Rig } from "./rig";

const PARTS: Record<PartName, Part> = { checks, kills, disk, memory, forks };
/** Names the mount namespace that the run was started in. */
const OUTSIDE = "FORKSPEC_FAULTS_OUTSIDE";

/** As root, and in a mount namespace of its own: there, every new mount is ours. */
async function runAgain(binary: string, namespace: string): Promise<void> {
  makeToolbox(binary);
  const again = ["env", `FORKSPEC=${binary}`, `${OUTSIDE}=${namespace}`, "unshare", "--mount"];
  const args = [...again, join(import.meta.dir, "run"), ...process.argv.slice(2)];
  const child = spawn(join(ROOT, "scripts/as-root"), args, { stdio: "inherit" });
  process.once("exit", () => child.kill());
  const [status] = await once(child, "exit");
  process.exitCode = status ?? 1;
}

async function main(): Promise<void> {
  const options = readOptions();
  if (options.help) return console.log(USAGE);
  const [binary, namespace] = [findBinary(), readlinkSync("/proc/self/ns/mnt")];
  if ((process.env[OUTSIDE] ?? namespace) === namespace) return runAgain(binary, namespace);

  console.error(`Trying ${binary}. Logs go to ${FOLDER}.`);
  const rig = new Rig(binary);
  await rig.prepare();
  const rows: string[] = [];
  for (const name of options.parts) {
    const [start, before] = [performance.now(), rig.findings.length];
    const done = await PARTS[name](rig, options);
    await rig.whole(`the run after ${name}`);
    const seconds = Math.round((performance.now() - start) / 1000);
    rows.push(`| \`${name}\` | ${done} | ${rig.findings.length - before} | ${seconds} s |`);
  }

  const machine = `${availableParallelism()} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 1e9)} GB, Linux ${release()}`;
  const report = [
    `${machine}. Seed: ${options.seed}. Namespaces followed: ${rig.strays.namespaces.count}.`,
    "\n| Part | Done | Findings | Time |\n|---|---|---|---|",
    ...rows,
    "\n| Finding | Count |\n|---|---|",
    ...KINDS.map((kind) => `| ${kind} | ${rig.findings.filter((one) => one.kind === kind).length} |`),
  ].join("\n");
  writeFileSync(join(FOLDER, `${options.parts.join("-")}.md`), `${report}\n`);
  console.log(`\n${report}`);
  process.exitCode = rig.findings.length > 0 ? 1 : 0;
}

// Exiting, unlike dying of the signal, removes the cgroup and all that is in it.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(130));
await main().catch((error) => {
  if (!(error instanceof Problem)) throw error;
  console.error(`x ${error.message}\n  help: ${error.help}`);
  process.exit(error.exitCode);
});
