/** Runs of each kind, killed at seeded moments. */

import { Problem } from "../../engines/problem";
import { chance, pick } from "../chance";
import type { Command, Ending, Request } from "../command";
import { unlessGone } from "../ground";
import { endsWith, type Part, type Rig } from "../rig";

const SIGNALS = ["SIGKILL", "SIGKILL", "SIGTERM", "SIGINT"] as const;
const TARGETS = ["command", "worker"] as const;
type Signal = (typeof SIGNALS)[number];
type Target = (typeof TARGETS)[number];

/** Each makes its edit, and gives its command. */
const RUNS = {
  "a run from the stored boot": () => ({ args: ["test"] }),
  "a run that boots": (rig) => {
    rig.flipAnswer();
    return { args: ["test"], env: { FORKSPEC_MAX_AGE: "0" } };
  },
  "a run that builds": (rig) => {
    rig.editImage();
    return { args: ["test"] };
  },
  "a run that selects": (rig) => {
    rig.flipAnswer();
    return { args: ["test", "--affected"] };
  },
  "a recording": (rig) => rig.recording,
} satisfies Record<string, (rig: Rig) => Request>;
type Run = keyof typeof RUNS;

/** False if the run had ended. */
async function strike(rig: Rig, command: Command, target: Target, signal: Signal): Promise<boolean> {
  rig.sample();
  for (; command.isRunning; await Bun.sleep(1)) {
    const pid = command.pid(target);
    if (pid) return unlessGone(() => process.kill(pid, signal), false);
  }
  return false;
}

function rightEndings(target: Target, signal: Signal): Ending["code"][] {
  // The command dies of any signal that comes before it has begun to catch them.
  if (target === "command") return signal === "SIGKILL" ? [signal] : [130, signal];
  return [signal === "SIGKILL" ? 2 : 130];
}

const tally = (all: readonly string[]): string =>
  [...Map.groupBy(all.toSorted(), String)].map(([name, same]) => `${same.length} × ${name}`).join(", ");

export const kills: Part = async (rig, { kills, seed }) => {
  const runs = Object.keys(RUNS) as Run[];
  const lengths = new Map<Run, number>();
  const struck: { run: Run; blow: string }[] = [];
  let draws = 0;
  while (struck.length < kills) {
    if (++draws > 3 * kills + 10) throw new Problem("most runs outlive their signal", "see the logs");
    const run = runs[struck.length % runs.length] as Run;
    const [signal, target] = [pick(SIGNALS, seed, `signal ${draws}`), pick(TARGETS, seed, `target ${draws}`)];
    const length = lengths.get(run) ?? (await rig.run(RUNS[run](rig))).ms;
    lengths.set(run, length);
    const moment = Math.round(chance(seed, `moment ${draws}`) * length);

    const command = rig.start(RUNS[run](rig));
    await Promise.race([Bun.sleep(moment), command.ended]);
    const isSent = await strike(rig, command, target, signal);
    const sent = performance.now();
    const ending = await command.ended;
    const blow = `${signal} to the ${target}`;
    const fault = `kill ${struck.length + 1} (${blow}, ${moment} ms into ${run})`;

    // A run that was as good as over ends as usual. That is no kill, so another is drawn.
    const usual = run === "a recording" ? 0 : 1;
    if (!isSent || (ending.code === usual && performance.now() - sent < 2000)) {
      rig.report(fault, endsWith(ending, usual));
      await rig.inspect(fault, ending);
      lengths.set(run, ending.ms);
      continue;
    }
    struck.push({ run, blow });
    rig.report(fault, endsWith(ending, ...rightEndings(target, signal)));
    await rig.recover(fault, ending, ending.code !== "SIGKILL");
  }
  const [blows, victims] = [tally(struck.map(({ blow }) => blow)), tally(struck.map(({ run }) => run))];
  return `${kills} runs killed: ${blows}. They were ${victims}. ${draws - kills} more ended before their signal took effect.`;
};
