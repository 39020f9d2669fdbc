/** What the runner must know to keep secrets out of the reports, and can't read from the events. */

import { runner } from "../runner";
import type { FromHarness } from "../wire";

type Fact = Extract<FromHarness, { type: "credential" | "shown" }>;

const waiting: Fact[] = [];
const passwords: string[] = [];
let passwordsTold = 0;

export function tellRunner(fact: Fact): void {
  waiting.push(fact);
}

/** A field reports its text after each key, and only the last is a password. */
export function notePassword(text: string): void {
  const last = passwords.length > passwordsTold ? passwords.at(-1) : undefined;
  if (last !== undefined && text.startsWith(last)) passwords.pop();
  if (!passwords.includes(text)) passwords.push(text);
}

/** Sends the facts first. A fork may be restored by a runner that never heard the passwords. */
export function sendAfterFacts(
  message: Extract<FromHarness, { type: "event" | "softFailure" | "golden" | "done" }>,
): void {
  const typed = passwords.slice(message.type === "done" ? 0 : passwordsTold);
  passwordsTold = passwords.length;
  for (const value of typed) runner.send({ type: "credential", name: "password", value });
  for (const fact of waiting.splice(0)) runner.send(fact);
  runner.send(message);
}
