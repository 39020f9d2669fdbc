/** Decides whether a fresh harness can take the place of the one that ran the boot. */

import { callerFrames } from "../source/frames";
import { before } from "./calls";
import { attach, beginBoot, endBoot } from "./journal";
import { type Code, helpersOfSetups, userCode } from "./setup-code";

interface Use {
  /** Such as `the setup of service "app"`. */
  what: string;
  code: Code;
  isHelpers: boolean;
}

const uses: Use[] = [];
const helpersMade = new Set<string>();
let isOver = false;
let changedGlobal: (names: readonly string[]) => string | undefined = () => undefined;

/** Call it before the suite is loaded. */
export function watchBoot(): void {
  // Reading the others would load the modules behind them.
  const names = ["fetch", "setTimeout", "console", "JSON", "Math", "Date", "Promise", "crypto"];
  const state = (name: string): unknown =>
    name === "process" ? JSON.stringify(process.env) : Reflect.get(globalThis, name);
  const first = new Map([...names, "process"].map((name) => [name, state(name)]));
  changedGlobal = (used) => used.find((name) => first.has(name) && first.get(name) !== state(name));

  for (const name of ["serve", "listen", "connect", "udpSocket"]) {
    before(Bun, name, () => {
      if (!isOver && callerFrames().length > 0) attach(`the suite called Bun.${name} during the boot`);
    });
  }
}

export function runningSetup(service: string | null, setup: unknown): void {
  beginBoot();
  const what = service === null ? "the environment's setup" : `the setup of service "${service}"`;
  uses.push(...userCode(setup).map((code) => ({ what, code, isHelpers: false })));
}

export function makingHelpers(service: string, helpers: unknown): void {
  if (isOver) return;
  helpersMade.add(service);
  const what = `the \`helpers\` function of service "${service}"`;
  uses.push(...userCode(helpers).map((code) => ({ what, code, isHelpers: true })));
}

/** For a harness that runs no setup. */
export function skipBoot(): void {
  isOver = true;
}

export async function finishBoot(definition: Parameters<typeof helpersOfSetups>[0]): Promise<void> {
  isOver = true;
  const keyed = helpersOfSetups(definition);
  const unkeyed = [...helpersMade].find((service) => !keyed.includes(service));
  const reason = await judge().catch((error) => `a setup's code can't be judged: ${error}`);
  if (reason !== undefined) attach(reason);
  else if (unkeyed !== undefined)
    attach(`a setup uses the helpers of service "${unkeyed}" without naming it`);
  endBoot();
}

async function judge(): Promise<string | undefined> {
  if (uses.length === 0) return undefined;
  // The parser is loaded only for a suite with setups of its own.
  const { examine, rebound } = await import("./self-contained");
  for (const { what, code, isHelpers } of uses) {
    const { fault, free } = examine(code, isHelpers);
    if (fault !== undefined) return `${what} ${fault}`;
    const name = changedGlobal(free) ?? rebound(free);
    if (name !== undefined) return `${what} uses \`${name}\`, which the suite defines or changes elsewhere`;
  }
  return undefined;
}
