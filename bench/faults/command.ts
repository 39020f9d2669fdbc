/** One command of forkspec, on the fault run's own cache and project. */

import { closeSync, openSync, readFileSync } from "node:fs";
import type { RunRecord } from "../../ui/src/generated";
import { type Ground, textOf } from "./ground";

export type { RunRecord };

export interface Request {
  args: readonly string[];
  env?: Record<string, string>;
  /** After this it counts as hung, and is killed. */
  patienceMs?: number;
}

export interface Ending {
  args: readonly string[];
  /** The exit code, or the signal that it died of. */
  code: number | string;
  ms: number;
  output: string;
  /** The text of `--json`, which is empty if the run was killed. */
  json: string;
}

export class Command {
  readonly ended: Promise<Ending>;
  private readonly child: Bun.Subprocess;

  /** `stem` is a path for its log and record, without an extension. */
  constructor(binary: string, ground: Ground, { args, env, patienceMs = 120_000 }: Request, stem: string) {
    const flags = args[0] === "test" ? ["--no-check", "--json", `${stem}.json`] : [];
    const [log, start] = [openSync(`${stem}.log`, "w"), performance.now()];
    this.child = Bun.spawn(ground.inside(binary, ...args, ...flags), {
      cwd: ground.project,
      env: { ...process.env, FORKSPEC_HOME: ground.home, ...env },
      stdio: ["ignore", log, log],
    });
    closeSync(log);
    let isHung = false;
    const timer = setTimeout(() => {
      isHung = true;
      this.child.kill("SIGKILL");
    }, patienceMs);
    this.ended = this.child.exited.then((status) => {
      clearTimeout(timer);
      const code = isHung ? "a hang" : (this.child.signalCode ?? status);
      const output = readFileSync(`${stem}.log`, "utf8");
      return { args, code, ms: performance.now() - start, output, json: textOf(`${stem}.json`) };
    });
  }

  get isRunning(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  /** The process that does the work is the first child of the command's first child. */
  pid(of: "command" | "worker"): number | undefined {
    const childOf = (pid: number | undefined): number | undefined =>
      pid && (Number.parseInt(textOf(`/proc/${pid}/task/${pid}/children`), 10) || undefined);
    if (!this.isRunning) return undefined;
    return of === "command" ? this.child.pid : childOf(childOf(this.child.pid));
  }
}

export function recordOf({ json }: Ending): RunRecord | undefined {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}
