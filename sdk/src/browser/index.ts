/** The parts of `ctx` that stay open from a test to its children: browsers and terminals. */

import type { CallRunner } from "../ops/context";
import { Terminals } from "../terminal";
import type { TerminalContext } from "../terminal/types";
import { type Attach, TestFiles } from "./files";
import { Sessions } from "./sessions";
import type { BrowserContext } from "./types";

export type { Attach };

export interface InteractiveContext extends BrowserContext, TerminalContext {}

export interface Interactive extends InteractiveContext {
  /** Call it just before a test's body. */
  beforeTest(attach: Attach): void;
  /** Call it while the runner is still connected. It never rejects, and its waits have limits. */
  afterTest(failed: boolean): Promise<void>;
}

/** One for each harness. It loads and starts nothing until a suite asks. */
export function createInteractive(callRunner: CallRunner): Interactive {
  let files: TestFiles | null = null;
  const sessions = new Sessions(() => files);
  const terminals = new Terminals(callRunner, () => files);
  return {
    browser: (name, options) => sessions.open(name, options),
    terminal: (service, command, options) => terminals.run(service, command, options),
    openTerminal: (service, command, options) => terminals.open(service, command, options),
    beforeTest(attach) {
      files = new TestFiles(attach);
      sessions.beginTest();
    },
    async afterTest(failed) {
      await Promise.allSettled([sessions.endTest(failed), terminals.endTest()]);
      files?.close();
      files = null;
    },
  };
}
