/** Notes the paths that this process asks about. The kernel tells only of those that it opens. */

import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { withoutOwnFrames } from "./frames";

const CALLS = ["access", "exists", "lstat", "open", "readdir", "readFile", "realpath", "stat"];

const told = new Set<string>();
let news: string[] = [];

export function watchLooks(): void {
  for (const holder of [fs, fs.promises] as unknown as Record<string, unknown>[]) {
    for (const name of [...CALLS, ...CALLS.map((it) => `${it}Sync`), "createReadStream"]) {
      const call = holder[name];
      if (typeof call !== "function") continue;
      holder[name] = new Proxy(call, {
        apply(target, self, args) {
          note(args[0]);
          try {
            return Reflect.apply(target, self, args);
          } catch (error) {
            throw withoutOwnFrames(error);
          }
        },
      });
    }
  }
  syncBuiltinESMExports();
}

/** Those that are new since the last call. */
export function takeLooks(): string[] {
  const taken = news;
  news = [];
  return taken;
}

function note(given: unknown): void {
  const isFileUrl = given instanceof URL && given.protocol === "file:";
  const path = isFileUrl ? fileURLToPath(given) : typeof given === "string" ? resolve(given) : undefined;
  if (path === undefined || told.has(path) || path.includes("/node_modules/")) return;
  told.add(path);
  news.push(path);
}
