/** `main.ts <suite folder> <all | misuse> <output file>`: checks a suite, and runs none of it. */

import { writeFileSync } from "node:fs";
import { encodeLine } from "../core/runner";
import { check } from "./check";

const [folder, scope, output] = process.argv.slice(2);
if (folder === undefined || (scope !== "all" && scope !== "misuse") || output === undefined) {
  console.error("usage: main.ts <suite folder> <all | misuse> <output file>");
  process.exit(2);
}
try {
  writeFileSync(output, encodeLine(check(process.cwd(), folder, scope)));
  process.exit(0);
} catch (error) {
  // Bun's own report would quote the compiler's source.
  console.error(error instanceof Error ? error.message : error);
  process.exit(1);
}
