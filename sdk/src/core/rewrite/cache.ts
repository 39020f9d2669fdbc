/**
 * Discovery rewrites every module that the suite imports, and the runner hands the results on. So a
 * harness, whose memory is in every snapshot, seldom needs the parser.
 */

import { resolve } from "node:path";
import { attempt } from "../objects";
import { unwatched } from "../reads/journal";
import type { Rewrite } from "./types";

/** crates/runner/src/harness.rs fills it. */
const HANDED_ON = resolve(import.meta.dir, "../../rewrites");

let output: string | undefined;

export function saveRewritesIn(folder: string): void {
  unwatched.mkdirSync(folder, { recursive: true });
  output = folder;
}

/** `key` is a digest of all that `make` reads. */
export function cachedRewrite(key: string, make: () => Rewrite): Rewrite {
  const handedOn = attempt(() => JSON.parse(unwatched.readFileSync(`${HANDED_ON}/${key}`, "utf8")));
  const rewrite: Rewrite = handedOn ?? make();
  if (output !== undefined) unwatched.writeFileSync(`${output}/${key}`, JSON.stringify(rewrite));
  return rewrite;
}
