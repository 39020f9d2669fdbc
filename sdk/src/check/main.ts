/** `main.ts <suite folder> <all | misuse> <output file>`: checks a suite, and runs none of it. */

import { writeFileSync } from "node:fs";
import { check } from "./check";

const [folder, scope, output] = process.argv.slice(2);
if (folder === undefined || (scope !== "all" && scope !== "misuse") || output === undefined) {
  console.error("usage: main.ts <suite folder> <all | misuse> <output file>");
  process.exit(2);
}
// The runner's parser refuses half a surrogate pair, which a cut can leave.
const whole = (_: string, value: unknown): unknown =>
  typeof value === "string" ? value.toWellFormed() : value;
try {
  writeFileSync(output, JSON.stringify(check(process.cwd(), folder, scope), whole));
  process.exit(0);
} catch (error) {
  // Bun's own report would quote the compiler's source.
  console.error(error instanceof Error ? error.message : error);
  process.exit(1);
}
