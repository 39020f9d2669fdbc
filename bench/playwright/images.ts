/** Runs programs from the files of forkspec's images, with no container around them. */

import { execFileSync } from "node:child_process";
import { mkdirSync, readlinkSync, writeFileSync } from "node:fs";
import type { Image } from "../engines/images";

/** In memory, and gone with the mount namespace. */
export const SCRATCH = "/run/forkspec-bench";
export const TMP = `${SCRATCH}/tmp`;
export const CHROMIUM = `${SCRATCH}/chromium`;

export function system(program: string, ...args: string[]): void {
  execFileSync(program, args, { stdio: "inherit" });
}

export const rootOf = (image: Pick<Image, "name">): string => `${SCRATCH}/${image.name}`;

/** The image's own files, read-only and at full speed. What is written to `writable` or /tmp stays in memory. */
export function mountImage(image: Pick<Image, "name" | "folder">, writable = "/var"): void {
  const root = rootOf(image);
  for (const folder of [root, `${root}-upper`, `${root}-work`]) mkdirSync(folder);
  system("mount", "--bind", "--read-only", image.folder, root);
  const layers = `lowerdir=${image.folder}${writable},upperdir=${root}-upper,workdir=${root}-work`;
  system("mount", "-t", "overlay", "-o", layers, "overlay", root + writable);
  for (const path of ["/tmp", "/run"]) system("mount", "-t", "tmpfs", "tmpfs", root + path);
  for (const path of ["/dev", "/proc", TMP]) system("mount", "--mkdir", "--rbind", path, root + path);
}

/** Makes `SCRATCH`, and in it `CHROMIUM`, which starts forkspec's own. */
export function mountScratch(chromiumFolder: string): void {
  const mounts = (pid: number | "self"): string => readlinkSync(`/proc/${pid}/ns/mnt`);
  if (process.pid !== 1 && mounts("self") === mounts(process.ppid)) {
    throw new Error("this mounts file systems: let bench/run start it");
  }
  system("mount", "--mkdir", "-t", "tmpfs", "tmpfs", SCRATCH);
  mkdirSync(TMP);
  const browser = { name: "browser", folder: chromiumFolder };
  mountImage(browser);
  // Like a browser that is installed on the host, it knows the names in its caller's /etc/hosts.
  const start = `mount --bind /etc/hosts ${rootOf(browser)}/etc/hosts &&
    exec chroot ${rootOf(browser)} /usr/lib/chromium/chromium-headless-shell "$@"`;
  writeFileSync(CHROMIUM, `#!/bin/sh\nexec unshare --mount sh -c '${start}' - "$@"\n`, { mode: 0o755 });
}

/** The arguments of `chroot` that run the command. */
export function inImage(
  image: Image,
  user: string,
  command: readonly string[],
  env: Record<string, string> = {},
): string[] {
  const variables = [...image.env, ...Object.entries(env)].map(([name, value]) => `${name}=${value}`);
  const inside = ["env", "-i", "-C", image.workdir, ...variables, ...command];
  return [`--userspec=${user}:${user}`, rootOf(image), ...inside];
}
