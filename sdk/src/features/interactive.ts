/** The parts of `ctx` that stay open from a test to its children: browsers and terminals. */

import type { BrowserContext } from "../api/types/browser";
import type { TerminalContext } from "../api/types/terminal";
import type { CallRunner } from "../core/runner";
import { type Attach, TestFiles } from "../core/timeline/attachments";
import { Sessions } from "./browser/sessions";
import { Terminals } from "./terminal";

export interface Interactive extends BrowserContext, TerminalContext {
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
