/** A disk that is full when a run begins, or fills while it goes on. */

import { join } from "node:path";
import { chance } from "../chance";
import type { Command, Ending, Request } from "../command";
import { CASSETTE } from "../damage";
import { type Finding, found, unless } from "../finding";
import { textOf } from "../ground";
import { endsWith, type Part, says } from "../rig";

/** It stores a new boot, so it has the most to write. */
const BOOTING: Request = { args: ["test"], env: { FORKSPEC_MAX_AGE: "0" } };
/** A little more than forkspec needs to begin. */
const NEARLY_FULL = 350e6;

/** The system's words may be evidence under a clear message, but not the message. */
function rawErrors({ output }: Ending): Finding[] {
  const headlines = output.match(/^(?:[x!]|NOTE) .*/gm) ?? [];
  const raw = headlines.filter((line) => /os error|I\/O error|read-only file system/i.test(line));
  return found("wrong ending", raw);
}

export const disk: Part = async (rig, { fills, seed }) => {
  const { ground } = rig;
  const refusal = (ending: Ending): Finding[] => [
    ...endsWith(ending, 2),
    ...says(ending, `x the disk that holds ${ground.home} is full`),
    ...rawErrors(ending),
  ];
  let faults = 0;
  async function endure(fault: string, command: Command, judge: (ending: Ending) => Finding[]) {
    const ending = await command.ended;
    ground.free("home");
    ground.free("project");
    rig.report(fault, judge(ending));
    // Nothing can be deleted on a disk that has turned read-only. The next run replaces it.
    await rig.recover(fault, ending, false);
    faults++;
    return ending;
  }

  ground.fill("project");
  await endure("the project's disk is full", rig.start({ args: ["test"] }), (ending) => endsWith(ending, 1));

  const cassette = (): string => textOf(join(ground.project, CASSETTE));
  const before = cassette();
  ground.fill("project");
  await endure("the project's disk is full for a recording", rig.start(rig.recording), (ending) => [
    ...endsWith(ending, 2),
    ...says(ending, "No space left"),
    ...unless(cassette() === before, "damaged cassette", "a failed recording changed it"),
  ]);

  let stopped = 0;
  const { ms } = await rig.run(BOOTING);
  for (let fill = 1; fill <= fills; fill++) {
    const moment = Math.round(chance(seed, `fill ${fill}`) * ms);
    const command = rig.start(BOOTING);
    await Bun.sleep(moment);
    ground.fill("home");
    // It may have written all that it needs, and then its verdicts stand.
    const { code } = await endure(`the cache's disk fills after ${moment} ms`, command, (ending) =>
      ending.code === 1 ? rawErrors(ending) : refusal(ending),
    );
    if (code === 2) stopped++;
  }

  ground.fill("home", NEARLY_FULL);
  const flood = { args: ["test", "--env", "FLOOD_MB=600", "--filter", "flood"] };
  await endure("a test fills the cache's disk", rig.start(flood), refusal);

  // Eviction frees the unpacked images, so this fills the disk again until the run has ended.
  ground.fill("home");
  const command = rig.start(BOOTING);
  for (; command.isRunning; await Bun.sleep(20)) ground.fill("home");
  await endure("the cache's disk stays full", command, refusal);

  return `${faults} full disks: 2 under the project, 1 filled by a test, 1 full from the start, and ${fills} at seeded moments, of which ${stopped} stopped the run.`;
};
