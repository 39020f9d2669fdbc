/** The browser's side of coverage. crates/runner/src/coverage/browser.rs reads it. */

import { unwatched } from "../reads/journal";

export const FOLDER = "/.forkspec/coverage";

/** A script that a service sent. */
export interface Load {
  url: string;
  /** The file with its text. Undefined if the browser no longer had it. */
  source: Promise<string | undefined>;
}

export function log(record: object): void {
  unwatched.appendFileSync(`${FOLDER}/log`, `${JSON.stringify(record)}\n`);
}
