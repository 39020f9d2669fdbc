/** What is left on the machine when no run of ours is under way. */

import { join } from "node:path";
import { type Finding, found } from "./finding";
import { cgroupsBelow, type Ground, namesIn, textOf } from "./ground";
import { Namespaces } from "./namespaces";

/** The kernel ends a killed run's processes, and frees a loop device, a moment later. */
const GRACE_MS = 5000;

/** Each as its id and its place. */
function mounts(): string[] {
  const lines = textOf("/proc/self/mountinfo").matchAll(/^(\d+) \S+ \S+ \S+ (\S+)/gm);
  return [...lines].map(([, id, place]) => `${id} ${place}`);
}

export class Strays {
  readonly namespaces = new Namespaces();
  private readonly before = new Set(mounts());

  constructor(private readonly ground: Ground) {}

  /** `swept` is false after `kill -9` of the command, whose cgroups and folder wait for the next run. */
  async find(swept: boolean, graceMs = GRACE_MS): Promise<Finding[]> {
    for (const deadline = performance.now() + graceMs; ; await Bun.sleep(50)) {
      const findings = [...this.alive(), ...(swept ? this.unswept() : [])];
      if (findings.length === 0 || performance.now() >= deadline) return findings;
    }
  }

  private alive(): Finding[] {
    const { folder, home } = this.ground;
    const processes = this.ground.processes().map((pid) => `${pid} ${textOf(`/proc/${pid}/comm`).trim()}`);
    // The cache's disk stays mounted between runs, once, on one loop device.
    const added = mounts().filter((mount) => !this.before.has(mount));
    const disk = added.find((mount) => mount.endsWith(` ${join(home, "disk")}`));
    const loops = namesIn("/sys/block")
      .map((device) => `${device} ${textOf(`/sys/block/${device}/loop/backing_file`).trim()}`)
      .filter((loop) => loop.includes(folder));
    const diskLoop = disk && loops.find((loop) => loop.endsWith(join(home, "disk.img")));
    const others = (all: string[], kept: string | undefined): string[] => all.filter((one) => one !== kept);
    return [
      ...found("stray process", processes),
      ...found("stray mount", others(added, disk)),
      ...found("stray loop device", others(loops, diskLoop)),
      ...found("stray namespace", this.namespaces.held()),
    ];
  }

  private unswept(): Finding[] {
    return [
      ...found("stray cgroup", cgroupsBelow(this.ground.cgroup)),
      ...found("stray folder", namesIn(join(this.ground.home, "disk/runs"))),
    ];
  }
}
