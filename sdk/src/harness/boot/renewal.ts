/**
 * Whether a stored boot can outlive an edit to the suite's modules. One that ran none of the suite's own
 * code gets a fresh harness. Any other keeps its harness, in which only the fakes' files can be replaced.
 */

import { ownCodeRun } from "../../api/define/setups";
import { before } from "../../core/intercept";
import { attach, endBoot } from "../../core/reads/journal";
import { callerFrames } from "../../core/source/frames";
import { insideJobBody } from "../../core/timeline/job";
import type { Fakes } from "../../features/fakes/fakes";
import { findFakeFiles, reloadFakeFiles, withImports } from "./fake-files";
import { changedGlobal, type Globals, readGlobals } from "./globals";

let isOver = false;
let hasSetTimer = false;
let firstGlobals: Globals = new Map();

/** Call it before the suite is loaded. */
export function watchBoot(): void {
  const watch = (owner: object, name: string, what: string): void =>
    before(owner, name, () => {
      if (!isOver && callerFrames().length > 0) attach(`the suite ${what} during the boot`);
    });
  for (const name of ["serve", "listen", "connect", "udpSocket"]) watch(Bun, name, `called Bun.${name}`);
  const [net, http] = [require("node:net"), require("node:http")];
  const sockets: [object, string][] = [
    [net.Socket.prototype, "connect"],
    [net.Server.prototype, "listen"],
    [http.Server.prototype, "listen"],
    [require("node:dgram"), "createSocket"],
    [globalThis, "WebSocket"],
  ];
  for (const [owner, name] of sockets) watch(owner, name, "opened a socket");
  for (const name of ["setTimeout", "setInterval"]) {
    before(globalThis, name, () => {
      hasSetTimer ||= !isOver && !insideJobBody() && callerFrames().length > 0;
    });
  }
  firstGlobals = readGlobals();
}

export function finishBoot(): void {
  isOver = true;
  const effect = ownCodeRun && lastingEffect(ownCodeRun);
  if (effect) attach(effect);
  endBoot(ownCodeRun, ownCodeRun ? withImports(findFakeFiles()) : []);
}

/** For a boot that was restored after an edit. The runner then looks for reasons against it. */
export async function renewBoot(fakes: Fakes): Promise<void> {
  isOver = false;
  if (ownCodeRun) fakes.replace(await reloadFakeFiles());
  finishBoot();
}

/** What a module may have done that importing it again neither takes back nor lets a setup see. */
function lastingEffect(setup: string): string | undefined {
  const name = changedGlobal(firstGlobals);
  if (name?.startsWith("process.")) return `${setup} uses \`process\`, and the suite changes \`${name}\``;
  if (name !== undefined) return `the suite changes \`${name}\`, which a setup may call`;
  return hasSetTimer ? "a module set a timer" : undefined;
}
