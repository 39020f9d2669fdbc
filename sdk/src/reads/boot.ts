/** Decides whether a fresh harness can take the place of the one that ran the boot. */

import { callerFrames } from "../source/frames";
import { type BuiltIns, changedBuiltIn, readBuiltIns } from "./built-ins";
import { before } from "./calls";
import { attach, beginBoot, endBoot } from "./journal";
import { type Code, helpersOfSetups, userCode } from "./setup-code";

interface Use {
  /** Such as `the setup of service "app"`. */
  what: string;
  code: Code;
  isHelpers: boolean;
}

type Definition = Parameters<typeof helpersOfSetups>[0];

/** Variables that change what dates, numbers and requests do in code that never names them. */
const AMBIENT = /^(TZ|LANG|LC_\w+|\w+_PROXY|NODE_TLS_\w+)$/i;

const uses: Use[] = [];
const helpersMade = new Set<string>();
let isOver = false;
let changedGlobal: (names: readonly string[]) => string | undefined = () => undefined;
let firstBuiltIns: BuiltIns = new Map();
let firstVariables: typeof process.env = {};

function changedAmbient(): string | undefined {
  const names = Object.keys({ ...firstVariables, ...process.env });
  return names.find((name) => AMBIENT.test(name) && firstVariables[name] !== process.env[name]);
}

/** Call it before the suite is loaded. */
export function watchBoot(): void {
  firstVariables = { ...process.env };
  firstBuiltIns = readBuiltIns();
  // Reading the others would load the modules behind them.
  const names = ["fetch", "setTimeout", "console", "JSON", "Math", "Date", "Promise", "crypto"];
  const state = (name: string): unknown =>
    name === "process" ? JSON.stringify(process.env) : Reflect.get(globalThis, name);
  const first = new Map([...names, "process"].map((name) => [name, state(name)]));
  changedGlobal = (used) => used.find((name) => first.has(name) && first.get(name) !== state(name));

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
}

function usesOfSetup(service: string | null, setup: unknown): Use[] {
  const what = service === null ? "the environment's setup" : `the setup of service "${service}"`;
  return userCode(setup).map((code) => ({ what, code, isHelpers: false }));
}

function usesOfHelpers(service: string, helpers: unknown): Use[] {
  const what = `the \`helpers\` function of service "${service}"`;
  return userCode(helpers).map((code) => ({ what, code, isHelpers: true }));
}

export function runningSetup(service: string | null, setup: unknown): void {
  beginBoot();
  uses.push(...usesOfSetup(service, setup));
}

export function makingHelpers(service: string, helpers: unknown): void {
  if (isOver) return;
  helpersMade.add(service);
  uses.push(...usesOfHelpers(service, helpers));
}

/** For a harness that runs no setup. */
export function skipBoot(): void {
  isOver = true;
}

/**
 * Why a stored boot doesn't hold for today's suite. Its setups have the same text, but an edit
 * elsewhere can change what a name in them means, such as by setting `process.env`.
 */
export function whyBootDiffers(definition: Definition): Promise<string | undefined> {
  const { setup, services } = definition;
  const today = [
    ...usesOfSetup(null, setup),
    ...Object.entries(services).flatMap(([key, service]) => usesOfSetup(key, service.setup)),
    ...helpersOfSetups(definition).flatMap((key) => usesOfHelpers(key, services[key]?.helpers)),
  ];
  // The boot would have stayed attached if it had run code with a fault.
  return judge(today, "skip").catch(cannotJudge);
}

export async function finishBoot(definition: Definition): Promise<void> {
  isOver = true;
  const keyed = helpersOfSetups(definition);
  const unkeyed = [...helpersMade].find((service) => !keyed.includes(service));
  const reason = await judge(uses, "report").catch(cannotJudge);
  if (reason !== undefined) attach(reason);
  else if (unkeyed !== undefined)
    attach(`a setup uses the helpers of service "${unkeyed}" without naming it`);
  endBoot();
}

function cannotJudge(error: unknown): string {
  return `a setup's code can't be judged: ${error}`;
}

async function judge(all: Use[], faulty: "report" | "skip"): Promise<string | undefined> {
  if (all.length === 0) return undefined;
  const variable = changedAmbient();
  if (variable !== undefined) return `the suite sets \`process.env.${variable}\`, which a setup may feel`;
  const patched = changedBuiltIn(firstBuiltIns);
  if (patched !== undefined) return `the suite changes \`${patched}\`, which a setup may call`;
  // The parser is loaded only for a suite with setups of its own.
  const { examine, rebound } = await import("./self-contained");
  for (const { what, code, isHelpers } of all) {
    const { fault, free } = examine(code, isHelpers);
    if (fault !== undefined && faulty === "skip") continue;
    if (fault !== undefined) return `${what} ${fault}`;
    const name = changedGlobal(free) ?? rebound(free);
    if (name !== undefined) return `${what} uses \`${name}\`, which the suite defines or changes elsewhere`;
  }
  return undefined;
}
