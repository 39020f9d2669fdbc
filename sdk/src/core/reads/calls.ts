/** Watches the functions through which code can look at the project's files. */

import { resolve } from "node:path";
import { before, type CallWatcher } from "../intercept";
import {
  attach,
  bytes,
  isInstalled,
  isWithin,
  note,
  noteEverything,
  pathOf,
  type ReadKind,
  root,
  unwatched,
} from "./journal";
import { watchTimes } from "./times";

/**
 * The program itself, not the script in /usr/bin. It opens only what Playwright has looked at, or what a
 * page asks for by a file: URL.
 */
export const CHROMIUM = "/usr/lib/chromium/chromium-headless-shell";

function option(options: unknown, name: string): unknown {
  return typeof options === "object" && options !== null ? Reflect.get(options, name) : undefined;
}

function noting(...kinds: ReadKind[]): CallWatcher {
  return ([path]) => {
    for (const kind of kinds) note(kind, path);
  };
}

/** Lists `folder` and `depth` levels below it, and notes each entry as `kinds`. */
function noteTree(folder: unknown, depth: number, kinds: ReadKind[] = []): void {
  const seen = new Set<string>();
  const visit = (path: string, levels: number): void => {
    const name = Buffer.from(path, "latin1");
    for (const kind of kinds) note(kind, name);
    note("listing", name);
    if (levels < 0 || isInstalled(path)) return;
    try {
      const real = `${unwatched.realpathSync(name, "latin1")} ${levels}`;
      if (seen.has(real)) return;
      seen.add(real);
      for (const entry of unwatched.readdirSync(name, "latin1")) {
        const inner = `${path}/${entry}`;
        const found = unwatched.lstatSync(Buffer.from(inner, "latin1"));
        // Whether a symlink matches a glob depends on what it leads to.
        if (found.isSymbolicLink() || (found.isDirectory() && levels > 0)) visit(inner, levels - 1);
        else for (const kind of kinds) note(kind, Buffer.from(inner, "latin1"));
      }
    } catch {
      // It is missing or no folder, which its listing tells.
    }
  };
  const top = pathOf(folder);
  if (top === null) return;
  const plain = resolve(top);
  if (isWithin(bytes(root), plain)) visit(top, depth);
  else if (depth > 0 && (plain === "/" || isWithin(plain, bytes(root)))) noteEverything();
}

/** A glob learns the listings from its last plain folder down to where its pattern ends. */
function noteGlob(pattern: unknown, cwd: unknown): void {
  const base = pathOf(cwd ?? ".");
  const parts = bytes(String(pattern)).split("/");
  const firstWild = parts.findIndex((part) => /[*?[\]{}()!\\]/.test(part));
  const plain = parts.splice(0, firstWild < 0 ? parts.length - 1 : firstWild).join("/");
  const rest = parts.join("/");
  const mayLeadOut = /\.\.|[{,]\//.test(rest);
  if (typeof pattern !== "string" || base === null || mayLeadOut) {
    noteEverything();
    return;
  }
  const folder = pattern.startsWith("/") ? `${plain}/` : `${base}/${plain}`;
  const depth = rest.includes("**") ? Number.POSITIVE_INFINITY : parts.length - 1;
  noteTree(Buffer.from(folder, "latin1"), depth);
}

const list: CallWatcher = ([path, options]) =>
  option(options, "recursive") ? noteTree(path, Number.POSITIVE_INFINITY) : note("listing", path);

/** A symlink made elsewhere would lead into the project under a name that is not watched. */
const link: CallWatcher = ([target]) => {
  if (isWithin(bytes(root), pathOf(target) ?? "")) noteEverything();
};

/** Each name stands for its callback, sync and promise forms. */
const FS: Record<string, CallWatcher> = {
  readFile: noting("file"),
  createReadStream: noting("file"),
  openAsBlob: noting("file"),
  // A descriptor or a copy shows the mode too.
  open: noting("file", "status"),
  copyFile: noting("file", "status"),
  cp: ([path]) => noteTree(path, Number.POSITIVE_INFINITY, ["file", "status"]),
  access: noting("status"),
  exists: noting("status"),
  stat: noting("status"),
  lstat: noting("status"),
  readlink: noting("status"),
  realpath: noting("status"),
  readdir: list,
  opendir: list,
  glob: ([patterns, options]) => {
    for (const pattern of [patterns].flat()) noteGlob(pattern, option(options, "cwd"));
  },
  symlink: link,
};

function watchNode(): void {
  const fs = require("node:fs");
  before(fs.exists, Symbol.for("nodejs.util.promisify.custom"), noting("status"));
  for (const realpath of [fs.realpath, fs.realpathSync]) before(realpath, "native", noting("status"));
  for (const [name, watcher] of Object.entries(FS)) {
    before(fs, name, watcher);
    before(fs, `${name}Sync`, watcher);
    before(fs.promises, name, watcher);
  }
  before(process, "chdir", noting("status"));
  before(process, "loadEnvFile", ([path]) => note("file", path ?? ".env"));
}

function watchGlobs(): void {
  const patterns = new WeakMap<object, unknown>();
  for (const method of ["scan", "scanSync"]) {
    before(Bun.Glob.prototype, method, ([options], glob) =>
      noteGlob(patterns.get(glob as object), typeof options === "string" ? options : option(options, "cwd")),
    );
  }
  const construct = (target: typeof Bun.Glob, args: [string], actual: typeof Bun.Glob): object => {
    const glob = Reflect.construct(target, args, actual === Bun.Glob ? target : actual);
    patterns.set(glob, args[0]);
    return glob;
  };
  Reflect.set(Bun, "Glob", new Proxy(Bun.Glob, { construct }));
}

function watchSqlite(): void {
  const sqlite = require("bun:sqlite");
  // No open shows a file that is missing. Its name may be a URI, or any expression.
  const attaches: CallWatcher = ([sql]) => {
    const uses = String(sql).matchAll(/\battach\b(?:\s+database)?(?:\s*'(?!file:)([^']*)'\s*as\b)?/gi);
    for (const [, name] of uses) {
      if (name === undefined) noteEverything();
      else note("file", name);
    }
  };
  for (const name of ["run", "exec", "prepare", "query"]) before(sqlite.Database.prototype, name, attaches);
  before(sqlite, "Database", noting("file"));
}

/** The paths that `Bun.which` tries. */
const noteSearch: CallWatcher = ([command, options]) => {
  const cwd = String(option(options, "cwd") ?? ".");
  const folders = String(option(options, "PATH") ?? process.env.PATH ?? "").split(":");
  for (const folder of String(command).includes("/") ? ["."] : folders) {
    for (const base of [cwd, "."]) note("status", resolve(base, folder, String(command)));
  }
};

/** For code that looks at files by means of its own, and that may go on running. */
function runsUnwatched(): void {
  noteEverything();
  attach("the suite started a process, a worker or native code");
}

/** sdk/test/members.test.ts lists what needs no watching. */
export function watchCalls(): void {
  watchTimes();
  watchNode();
  watchGlobs();
  for (const name of ["file", "mmap", "Image"]) before(Bun, name, noting("file"));
  watchSqlite();
  before(Bun, "which", noteSearch);
  before(Object.getPrototypeOf(Bun.file("/")), "stat", (_, file) => note("status", option(file, "name")));

  // node:child_process goes through Bun.spawn.
  for (const name of ["spawn", "spawnSync"]) {
    before(Bun, name, ([first]) => {
      const command = option(first, "cmd") ?? first;
      if (option(command, "0") === CHROMIUM) attach("a setup opened a browser");
      else runsUnwatched();
    });
  }
  // `$.Shell` can't be replaced, so asking for it counts.
  const get = (shell: object, key: PropertyKey): unknown => {
    if (key === "Shell") runsUnwatched();
    return Reflect.get(shell, key);
  };
  Reflect.set(Bun, "$", new Proxy(Bun.$, { get }));
  for (const name of ["build", "FileSystemRouter"]) before(Bun, name, noteEverything);
  before(Bun, "$", runsUnwatched);
  // These two classes can't be replaced.
  before(Bun.ModuleGraph.prototype, "import", noteEverything);
  before(Bun.WebView.prototype, "navigate", runsUnwatched);
  for (const name of ["dlopen", "cc"]) before(require("bun:ffi"), name, runsUnwatched);
  before(process, "dlopen", runsUnwatched);
  for (const owner of [globalThis, require("node:worker_threads")]) before(owner, "Worker", runsUnwatched);
}

/** For a request that Bun or Chromium answers from the disk. */
export function noteUrl(url: string): void {
  if (!/^file:/i.test(url) || !URL.canParse(url)) return;
  for (const kind of ["file", "listing"] as const) note(kind, new URL(url));
}
