/** Remembers the namespaces that our processes were seen in, and finds whatever still holds one. */

import { dlopen, ptr } from "bun:ffi";
import { closeSync, openSync, readlinkSync } from "node:fs";
import { namesIn, textOf, unlessGone } from "./ground";

const NS_GET_ID = 0x8008b70d;
const libc = dlopen("libc.so.6", { ioctl: { args: ["i32", "u64", "ptr"], returns: "i32" } }).symbols;

/** A name such as `net:[4026532001]` is soon used again. An id never is, but is 0 before Linux 6.18. */
function idOf(path: string): bigint | undefined {
  return unlessGone(() => {
    const [file, id] = [openSync(path, "r"), new BigUint64Array(1)];
    libc.ioctl(file, NS_GET_ID, ptr(id));
    closeSync(file);
    return id[0];
  }, undefined);
}

type Holder = { path: string; name: string };

function linksIn(folder: string): Holder[] {
  const paths = namesIn(folder).map((entry) => `${folder}/${entry}`);
  return paths.map((path) => ({ path, name: unlessGone(() => readlinkSync(path), "") }));
}

function mounted(): Holder[] {
  const lines = textOf("/proc/self/mountinfo").matchAll(/^\S+ \S+ \S+ (\w+:\[\d+\]) (\S+)/gm);
  return [...lines].map(([, name = "", path = ""]) => ({ path, name }));
}

export class Namespaces {
  private readonly own = new Set(linksIn("/proc/self/ns").map(({ name }) => name));
  private readonly names = new Set<string>();
  private readonly seen = new Set<string>();

  get count(): number {
    return this.seen.size;
  }

  note(processes: readonly number[]): void {
    for (const { path, name } of processes.flatMap((pid) => linksIn(`/proc/${pid}/ns`))) {
      const id = name === "" || this.own.has(name) ? undefined : idOf(path);
      if (id === undefined) continue;
      this.names.add(name);
      this.seen.add(`${name} ${id}`);
    }
  }

  /** By any process of the machine, as a member or through a descriptor, or by a mount. */
  held(): string[] {
    const processes = namesIn("/proc").filter((name) => /^\d+$/.test(name));
    const links = processes.flatMap((pid) => [...linksIn(`/proc/${pid}/ns`), ...linksIn(`/proc/${pid}/fd`)]);
    return [...links, ...mounted()]
      .filter(({ path, name }) => this.names.has(name) && this.seen.has(`${name} ${idOf(path)}`))
      .map(({ path, name }) => `${name}, held by ${path}`);
  }
}
