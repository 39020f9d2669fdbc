/** Turns an example that installs an application from Debian into a project that has its source. */

import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { findBinary } from "../engines/options";
import { Problem } from "../engines/problem";

export function copyExample(name: string, into: string): void {
  const example = resolve(import.meta.dir, "../../examples", name);
  const leftOut = [".forkspec", "forkspec/tsconfig.json"].map((path) => join(example, path));
  cpSync(example, into, { recursive: true, filter: (path) => !leftOut.includes(path) });
}

/** Puts `addition` after the first match in a file. */
export function addAfter(path: string, pattern: RegExp, addition: string): void {
  const text = readFileSync(path, "utf8");
  if (!pattern.test(text)) {
    throw new Problem(`${path} has no ${pattern}`, "fit the benchmark's subject to the example");
  }
  writeFileSync(
    path,
    text.replace(pattern, (found) => found + addition),
  );
}

export interface Installed {
  /** The text of a Dockerfile that copies no file, up to `target`. */
  dockerfile: string;
  target?: string;
  /** The application's folder in the image. */
  root: string;
  /** The arguments of `find`, in that folder, that come before `-type f`. */
  find: string;
}

/** Copies plain files out of the image. Its links lead out of the application, and stay behind. */
export function extract({ dockerfile, target, root, find }: Installed, into: string): void {
  const project = mkdtempSync(join(tmpdir(), "forkspec-source-"));
  const image = { type: "dockerfile", content: dockerfile, target };
  const services = { app: { image, command: ["sleep", "infinity"], user: "root" } };
  const suite = [
    'import { defineEnvironment } from "forkspec";',
    `const env = defineEnvironment(${JSON.stringify({ name: "source", services })});`,
    'env.test("starts", () => {});',
    "export default env.project();\n",
  ];
  try {
    for (const folder of [into, join(project, "forkspec")]) mkdirSync(folder);
    writeFileSync(join(project, "forkspec/index.ts"), suite.join("\n"));
    const pack = `cd ${root} && find ${find} -type f -print0 | tar --create --null --files-from=-`;
    const args = ["shell", "--project", project, "starts", "app", "--", "sh", "-c", pack];
    const packed = spawnSync(findBinary(), args, { maxBuffer: 1 << 30 });
    const unpack = () =>
      spawnSync("tar", ["--extract", "--no-same-owner", "-C", into], { input: packed.stdout });
    const { status, stderr, error } = packed.status === 0 ? unpack() : packed;
    if (status !== 0) {
      throw new Problem(
        `${root} could not be copied from its image: ${error ?? stderr}`,
        "run `forkspec doctor`",
      );
    }
  } finally {
    rmSync(project, { recursive: true });
  }
}
