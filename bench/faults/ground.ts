/**
 * The fault run's own corner of the machine: a cgroup, and a small file system each for a cache and
 * a project. What is in them is ours, so other runs of forkspec are neither blamed nor harmed.
 */

import { spawnSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  statfsSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { Problem } from "../engines/problem";

const SUITE = join(import.meta.dir, "suite");
const SIZES = { home: 4e9, project: 200e6 };
export type Volume = keyof typeof SIZES;

export function must(...command: [string, ...string[]]): string {
  const { status, stdout, stderr, error } = spawnSync(command[0], command.slice(1), { encoding: "utf8" });
  if (status === 0) return stdout.trim();
  throw new Problem(`${command.join(" ")} failed`, error?.message ?? (stderr + stdout).trim());
}

/** Gives `otherwise` if what is read has gone meanwhile, as processes and cgroups do. */
export function unlessGone<T>(read: () => T, otherwise: T): T {
  try {
    return read();
  } catch (error) {
    const { code = "" } = error as NodeJS.ErrnoException;
    if (["ENOENT", "ESRCH", "ENODEV", "ENXIO", "EACCES"].includes(code)) return otherwise;
    throw error;
  }
}

export const textOf = (file: string): string => unlessGone(() => readFileSync(file, "utf8"), "");
export const namesIn = (folder: string): string[] => unlessGone(() => readdirSync(folder), []);

/** The cgroups below one, children first. */
export function cgroupsBelow(cgroup: string): string[] {
  const entries = unlessGone(() => readdirSync(cgroup, { withFileTypes: true }), []);
  const children = entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(cgroup, name));
  return children.flatMap((child) => [...cgroupsBelow(child), child]);
}

function currentCgroup(): string {
  const own = /^0::(.*)$/m.exec(textOf("/proc/self/cgroup"))?.[1];
  const mount = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"].find((path) =>
    existsSync(join(path, "cgroup.controllers")),
  );
  if (own && mount) return join(mount, own);
  throw new Problem("no version 2 cgroup is mounted", "run `forkspec doctor`");
}

/**
 * Leaves a whole toolbox in the usual cache, to be borrowed: making one takes minutes. Call it in the
 * host's mount namespace, since elsewhere forkspec may take that cache's disk for unmounted.
 */
export function makeToolbox(binary: string): void {
  must(binary, "list", "--project", SUITE);
}

/** Make it in a mount namespace of its own. */
export class Ground {
  readonly folder = mkdtempSync(join(tmpdir(), "forkspec-faults-"));
  readonly home = join(this.folder, "home");
  readonly project = join(this.folder, "project");
  readonly cgroup = join(currentCgroup(), basename(this.folder));

  constructor() {
    mkdirSync(this.cgroup);
    process.once("exit", () => this.remove());
    // As on most hosts, so that a mount that a run lets out arrives here.
    must("mount", "--make-rshared", "/");
    for (const volume of ["home", "project"] as const) {
      mkdirSync(this[volume]);
      must("mount", "-t", "tmpfs", "-o", `size=${SIZES[volume]},mode=700`, "faults", this[volume]);
    }
    cpSync(SUITE, this.project, { recursive: true });
    const usual = process.env.FORKSPEC_HOME || "/var/cache/forkspec";
    mkdirSync(join(this.home, "toolbox"));
    must("mount", "--bind", "--make-private", join(usual, "toolbox"), join(this.home, "toolbox"));
  }

  /** A command line that runs in our cgroup, under the id of the process that is started. */
  inside(...command: string[]): string[] {
    return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', this.cgroup, ...command];
  }

  processes(): number[] {
    const lists = [this.cgroup, ...cgroupsBelow(this.cgroup)].map((at) => textOf(join(at, "cgroup.procs")));
    return lists.flatMap((list) => list.match(/\d+/g) ?? []).map(Number);
  }

  /** Shrinks a file system until only `free` bytes are left. */
  fill(volume: Volume, free = 0): void {
    for (let tries = 1; ; tries++) {
      const { blocks, bfree, bsize } = statfsSync(this[volume]);
      try {
        this.resize(volume, (blocks - bfree) * bsize + free);
        return;
      } catch (error) {
        // A write since the measuring has made it too small.
        if (tries === 100) throw error;
      }
    }
  }

  free(volume: Volume): void {
    this.resize(volume, SIZES[volume]);
  }

  private resize(volume: Volume, bytes: number): void {
    must("mount", "-o", `remount,size=${bytes}`, this[volume]);
  }

  private remove(): void {
    writeFileSync(join(this.cgroup, "cgroup.kill"), "1");
    const isPopulated = (): boolean => textOf(join(this.cgroup, "cgroup.events")).includes("populated 1");
    for (let tries = 0; tries < 500 && isPopulated(); tries++) Bun.sleepSync(20);
    for (const cgroup of [...cgroupsBelow(this.cgroup), this.cgroup]) rmdirSync(cgroup);
    for (const volume of [this.home, this.project].filter(existsSync)) {
      spawnSync("umount", ["--lazy", volume]);
      // Never recursively: the usual cache's toolbox is mounted in there.
      rmdirSync(volume);
    }
    rmdirSync(this.folder);
  }
}
