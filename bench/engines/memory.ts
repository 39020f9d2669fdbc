/** Peak memory while a command runs. */

import { readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";

export interface Peaks {
  /** The sum of the high-water marks of the command's own processes. */
  runnerMb: number;
  /** The rise in the machine's memory that can't be dropped: processes, snapshots and the kernel's. */
  machineMb: number;
}

const HELD = ["AnonPages", "Shmem", "PageTables", "KernelStack", "SUnreclaim"];

function megabytes(file: string, fields: readonly string[]): number {
  const text = readFileSync(file, "utf8");
  const kibibytes = fields.map((field) =>
    Number(text.match(new RegExp(`^${field}:\\s+(\\d+)`, "m"))?.[1] ?? 0),
  );
  return (kibibytes.reduce((sum, one) => sum + one, 0) * 1024) / 1e6;
}

/** The command enters its namespaces by way of two more processes, and the last is the runner. */
function ownMegabytes(pid: string, program: string, depth: number): number {
  try {
    if (readlinkSync(`/proc/${pid}/exe`).replace(" (deleted)", "") !== program) return 0;
    const own = megabytes(`/proc/${pid}/status`, ["VmHWM"]);
    if (depth === 0) return own;
    return readdirSync(`/proc/${pid}/task`)
      .flatMap((task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").match(/\d+/g) ?? [])
      .reduce((sum, child) => sum + ownMegabytes(child, program, depth - 1), own);
  } catch {
    // It has just ended.
    return 0;
  }
}

/** Samples until the function that it returns is called. */
export function watchMemory(pid: number, binary: string): () => Peaks {
  const [program, before] = [realpathSync(binary), megabytes("/proc/meminfo", HELD)];
  const peaks = { runnerMb: 0, machineMb: 0 };
  const timer = setInterval(() => {
    peaks.runnerMb = Math.max(peaks.runnerMb, ownMegabytes(String(pid), program, 2));
    peaks.machineMb = Math.max(peaks.machineMb, megabytes("/proc/meminfo", HELD) - before);
  }, 100);
  return () => {
    clearInterval(timer);
    return peaks;
  };
}
