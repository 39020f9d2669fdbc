/** Many forks of one snapshot, one after the other. Each checks that it has seen no other's write. */

import { median } from "../../engines/results";
import { recordOf } from "../command";
import { type Finding, unless } from "../finding";
import { cgroupsBelow, namesIn, textOf } from "../ground";
import { endsWith, type Part } from "../rig";

/** What the run holds at one moment, by name. */
export type Holdings = Record<string, number>;

/** Forks are torn down in the background, so a few may wait. A leak of one in ten forks is more. */
const SLACK = 100;

export function growth(samples: readonly Holdings[]): Finding[] {
  return Object.keys(samples[0] ?? {}).flatMap((name) => {
    const counts = samples.map((sample) => sample[name] ?? 0);
    const [usual, most] = [median(counts.slice(0, 10)), Math.max(...counts)];
    return unless(most <= usual + SLACK, "growth", `${name} went from ${usual} to ${most}`);
  });
}

export const forks: Part = async (rig, { forks }) => {
  const { ground } = rig;
  // One leaf goes on in its parent's fork.
  const args = [
    "test",
    "--engine",
    "criu",
    "--jobs",
    "1",
    "--filter",
    "leaf",
    "--env",
    `LEAVES=${forks + 1}`,
  ];
  const command = rig.start({ args, patienceMs: 120_000 + 2000 * forks });
  const samples: Holdings[] = [];
  for (; command.isRunning; await Bun.sleep(500)) {
    const worker = command.pid("worker");
    if (!worker) continue;
    samples.push({
      processes: ground.processes().length,
      cgroups: cgroupsBelow(ground.cgroup).length,
      mounts: textOf(`/proc/${worker}/mounts`).split("\n").length - 1,
      descriptors: namesIn(`/proc/${worker}/fd`).length,
      threads: namesIn(`/proc/${worker}/task`).length,
    });
  }
  const ending = await command.ended;
  const leaves = recordOf(ending)?.tests.filter(({ name }) => name.includes("leaf")) ?? [];
  const times = leaves.flatMap(({ forkMs }) => forkMs ?? []);
  const fault = `${forks} forks`;
  rig.report(fault, [
    ...endsWith(ending, 0),
    ...unless(times.length >= forks, "wrong ending", `only ${times.length} were made`),
    ...growth(samples.filter(({ mounts }) => mounts !== 0)),
  ]);
  await rig.recover(fault, ending);

  const tenth = Math.ceil(times.length / 10);
  const [first, last] = [times.slice(0, tenth), times.slice(-tenth)].map((some) => Math.round(median(some)));
  const peaks = Object.keys(samples[0] ?? {}).map(
    (name) => `${Math.max(...samples.map((sample) => sample[name] ?? 0))} ${name}`,
  );
  return `${times.length} forks in a row. The median took ${first} ms in the first tenth, and ${last} ms in the last. At most ${peaks.join(", ")} at once.`;
};
