/** Plants each kind of fault. A check that misses its own would make the whole run worthless. */

import { closeSync, mkdirSync, openSync, readFileSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Problem } from "../../engines/problem";
import { CASSETTE, damage, INDEX } from "../damage";
import { type Finding, KINDS, type Kind } from "../finding";
import { must, namesIn, textOf } from "../ground";
import { endsWith, flawsOfNext, type Part } from "../rig";
import { wrongVerdicts } from "../verdicts";
import { growth } from "./forks";

export const checks: Part = async (rig) => {
  const { ground, strays } = rig;
  const look = async (): Promise<Finding[]> => [...(await strays.find(true, 0)), ...damage(ground.project)];
  const lookAndUndo = (undo: () => unknown): Promise<Finding[]> => look().finally(undo);

  async function sleeper() {
    const child = Bun.spawn(ground.inside("unshare", "--uts", "sleep", "60"));
    while (child.exitCode === null && textOf(`/proc/${child.pid}/comm`) !== "sleep\n") await Bun.sleep(5);
    const end = (): Promise<number> => {
      child.kill();
      return child.exited;
    };
    return { pid: child.pid, end };
  }
  function folder(path: string): Promise<Finding[]> {
    mkdirSync(path);
    return lookAndUndo(() => rmdirSync(path));
  }
  function cutShort(name: string): Promise<Finding[]> {
    const file = join(ground.project, name);
    const whole = readFileSync(file);
    writeFileSync(file, whole.subarray(0, whole.length / 2));
    return lookAndUndo(() => writeFileSync(file, whole));
  }

  const failing = await rig.run({ args: ["test", "--filter", "^(bad|answer)$"] });
  const spare = join(ground.home, "planted");
  const plants: Record<Kind, () => Promise<Finding[]> | Finding[]> = {
    "stray process": async () => lookAndUndo((await sleeper()).end),
    "stray mount": () => {
      mkdirSync(spare);
      must("mount", "-t", "tmpfs", "planted", spare);
      return lookAndUndo(() => {
        must("umount", spare);
        rmdirSync(spare);
      });
    },
    "stray loop device": () => {
      writeFileSync(spare, new Uint8Array(4096));
      const device = must("losetup", "--find", "--show", spare);
      return lookAndUndo(() => {
        must("losetup", "--detach", device);
        rmSync(spare);
      });
    },
    "stray cgroup": () => folder(join(ground.cgroup, "planted")),
    "stray namespace": async () => {
      const { pid, end } = await sleeper();
      rig.sample();
      const holder = openSync(`/proc/${pid}/ns/uts`, "r");
      await end();
      return lookAndUndo(() => closeSync(holder));
    },
    "stray folder": () => folder(join(ground.home, "disk/runs/planted")),
    "damaged cassette": () => cutShort(CASSETTE),
    "damaged index": () => cutShort(INDEX),
    "damaged run record": () => {
      const latest = Math.max(...namesIn(join(ground.project, ".forkspec/runs")).map(Number));
      return cutShort(`.forkspec/runs/${latest}/run.json`);
    },
    // As if it had been killed, so that only the printed lines tell.
    "wrong verdict": () =>
      wrongVerdicts({ ...failing, code: "SIGKILL", json: "" }, rig.answer === "right" ? "wrong" : "right"),
    "wrong ending": () => endsWith(failing, 130),
    "failed next run": () => flawsOfNext(failing),
    growth: () => growth(Array.from({ length: 200 }, (_, descriptors) => ({ descriptors }))),
  };

  for (const kind of KINDS) {
    const findings = await plants[kind]();
    if (!findings.some((finding) => finding.kind === kind)) {
      throw new Problem(`a planted ${kind} was not found`, "mend its check in bench/faults");
    }
  }
  await rig.inspect("the planted faults, once undone", failing);
  return `Each of the ${KINDS.length} checks found the fault that was planted for it.`;
};
