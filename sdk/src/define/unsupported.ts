/** Names that suites written for Spectest import, and that forkspec doesn't serve yet. */

import { SuiteError } from "../source/problem";

export const UNSUPPORTED_EXPORTS: readonly string[] = [
  "defineFake",
  "replayFake",
  "dnsName",
  "proxy",
  "supabase",
  "k3s",
];

export const UNSUPPORTED_CONTEXT: readonly string[] = [
  "browser",
  "terminal",
  "openTerminal",
  "fakes",
  "startService",
  "stopService",
  "restartService",
];

export function unsupported(what: string): SuiteError {
  return new SuiteError(`${what} is not supported yet`, "remove it for now");
}
