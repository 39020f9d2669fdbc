/** Services that run away. Each stops by itself soon after the limit, in case that doesn't hold. */

import { recordOf } from "../command";
import { unless } from "../finding";
import { endsWith, type Part, says } from "../rig";

const env = { FORKSPEC_MEMORY_LIMIT: "300M", FORKSPEC_PROCESS_LIMIT: "150" };
const REASONS = {
  "runaway memory": "was killed for using over 300 MB",
  "runaway processes": "was killed for having over 150 processes",
};

export const memory: Part = async (rig) => {
  const inTests = await rig.run({ args: ["test", "--env", "RUNAWAYS=1"], env });
  const unexplained = Object.entries(REASONS).flatMap(([name, reason]) => {
    const message = recordOf(inTests)?.tests.find((test) => test.name === name)?.error?.message ?? "";
    return unless(message.includes(reason), "wrong ending", `"${name}" did not say that it ${reason}`);
  });
  rig.report("runaways in tests", [...endsWith(inTests, 1), ...unexplained]);
  await rig.recover("runaways in tests", inTests);

  const atBoot = await rig.run({ args: ["test", "--env", "EAT_AT_BOOT=1"], env });
  rig.report("a runaway in the boot", [...endsWith(atBoot, 2), ...says(atBoot, REASONS["runaway memory"])]);
  await rig.recover("a runaway in the boot", atBoot);
  return "A service went past 300 MB in a test and in the boot, and past 150 processes in a test.";
};
