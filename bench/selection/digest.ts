/** What tells whether a kept result still holds. */

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Glob } from "bun";

export const digest = (data: string | Buffer): string => createHash("sha256").update(data).digest("hex");

export function digestOfFolder(root: string): string {
  const paths = [...new Glob("**/*").scanSync({ cwd: root, dot: true })].sort();
  return digest(JSON.stringify(paths.map((path) => [path, digest(readFileSync(join(root, path)))])));
}
