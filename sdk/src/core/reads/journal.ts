/** Writes down what the suite learns of the project's files. The runner reads it. */

import { dirname, resolve } from "node:path";
import type { JournalLine } from "../wire";

export type ReadKind = "file" | "listing" | "status" | "times";

/** As it was before it was watched. An `import` here would fix the unwatched names for everyone. */
export const unwatched: typeof import("node:fs") = { ...require("node:fs") };

/** What decides which packages are installed. */
const MANIFESTS = [
  "package.json",
  "bun.lock",
  "bun.lockb",
  "package-lock.json",
  "yarn.lock",
  "pnpm-lock.yaml",
  "bunfig.toml",
  ".npmrc",
];

export const root: string = process.cwd();
const ROOT_BYTES = bytes(root);

let journal: string | null = null;
/** The suite's node_modules, if it is mounted rather than a folder of the project. */
let packages: string | null = null;
let inBoot = false;
/** One import looks at dozens of paths, which are saved together. */
let isBatching = false;
let unsaved = "";
/** A test depends on all that its ancestors read, so once is enough. */
const written = new Set<string>();
/** The paths that were read other than by an import. */
const readAsData = new Set<string>();

export function openJournal(path: string, folder: string): void {
  journal = path;
  unwatched.appendFileSync(path, "");
  const modules = resolve(root, folder, "node_modules");
  if (unwatched.readFileSync("/proc/self/mountinfo", "utf8").includes(` ${modules} `)) packages = modules;
}

function write(line: JournalLine): void {
  const text = JSON.stringify(line);
  if (journal === null || written.has(text)) return;
  written.add(text);
  unsaved += `${text}\n`;
  if (!isBatching) save();
}

/** It throws if the disk is full: a test with a lost read must not pass. */
function save(): void {
  if (journal !== null && unsaved !== "") unwatched.appendFileSync(journal, unsaved);
  unsaved = "";
}

/** One character for each byte, since a name need not be UTF-8. */
export function bytes(path: string | Uint8Array): string {
  return (typeof path === "string" ? Buffer.from(path) : Buffer.from(path)).toString("latin1");
}

export function isWithin(folder: string, path: string): boolean {
  return path === folder || path.startsWith(`${folder}/`);
}

export function isInstalled(path: string): boolean {
  return packages !== null && isWithin(packages, path);
}

/** The absolute path, in bytes, of what a file function was given. Null for a descriptor. */
export function pathOf(given: unknown): string | null {
  let path = given instanceof URL || given instanceof String ? String(given) : given;
  if (path instanceof ArrayBuffer) path = new Uint8Array(path);
  if (typeof path === "string" && path.startsWith("file://") && URL.canParse(path)) {
    return new URL(path).pathname.replace(/%([\da-f]{2})/gi, (_, hex) =>
      String.fromCharCode(Number.parseInt(hex, 16)),
    );
  }
  if (typeof path !== "string" && !(path instanceof Uint8Array)) return null;
  const text = bytes(path);
  return text.startsWith("/") ? text : `${bytes(process.cwd())}/${text}`;
}

export function note(kind: ReadKind, given: unknown): void {
  const path = journal === null ? null : pathOf(given);
  if (path === null) return;
  const plain = resolve(path);
  if (isInstalled(plain)) {
    for (const name of MANIFESTS) note("file", `${dirname(packages ?? "")}/${name}`);
    return;
  }
  const record = (inside: string): void => {
    const line = { [kind]: inside.slice(ROOT_BYTES.length + 1) } as JournalLine;
    if (!isBatching) readAsData.add(inside);
    write(inBoot ? { boot: line } : line);
  };
  if (isWithin(ROOT_BYTES, plain)) record(plain);
  // Bun drops ".." by the letter in some calls. In others the kernel follows a symlink first.
  if (isWithin(ROOT_BYTES, path) && /\/\.\.(\/|$)/.test(path)) record(path.replace(/\/+/g, "/"));
}

export function noteEverything(): void {
  write(inBoot ? { boot: "everything" } : "everything");
}

/** For reads of the suite's code, on which a boot doesn't depend. `read` must not be async. */
export function readingCode<T>(read: () => T): T {
  const before = [inBoot, isBatching] as const;
  [inBoot, isBatching] = [false, true];
  try {
    return read();
  } finally {
    [inBoot, isBatching] = before;
    save();
  }
}

/** From now on, reads are the setups'. */
export function beginBoot(): void {
  inBoot = true;
}

/** `what` names the code of the suite's own that has run, if any has. */
export function endBoot(what: string | undefined, fakeFiles: readonly string[]): void {
  inBoot = false;
  const onlyImported = fakeFiles.map(bytes).filter((file) => !readAsData.has(file));
  const files = onlyImported.map((file) => file.slice(ROOT_BYTES.length + 1));
  const line: JournalLine = { booted: what === undefined ? null : { what, fakeFiles: files } };
  // The last one counts, even if it repeats an earlier one.
  written.delete(JSON.stringify(line));
  write(line);
}

/** Says why a stored boot can't outlive any edit to its modules. Only the boot's reasons are read. */
export function attach(reason: string): void {
  write({ attached: reason });
}
