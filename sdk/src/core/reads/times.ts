/** Notes a file's times and owner only where code looks at them, since every checkout has others. */

import { after } from "../intercept";
import { note, pathOf } from "./journal";

const TIMES = ["atime", "mtime", "ctime", "birthtime"].flatMap((time) => [time, `${time}Ms`, `${time}Ns`]);
const FIELDS = [...TIMES, "uid", "gid"];

/** What each open descriptor is of. */
const descriptors = new Map<unknown, unknown>();

function watchFields(stats: unknown, given: unknown): void {
  const path = pathOf(descriptors.get(given) ?? given);
  if (typeof stats !== "object" || stats === null || path === null) return;
  const present = FIELDS.filter((field) => field in stats);
  const values = new Map(present.map((field) => [field, Reflect.get(stats, field)]));
  for (const field of present) {
    Reflect.defineProperty(stats, field, {
      enumerable: Object.prototype.propertyIsEnumerable.call(stats, field),
      configurable: true,
      set: (value) => values.set(field, value),
      get() {
        note("times", Buffer.from(path, "latin1"));
        return values.get(field);
      },
    });
  }
}

export function watchTimes(): void {
  const fs = require("node:fs");
  for (const name of ["stat", "lstat", "fstat"]) {
    for (const form of [name, `${name}Sync`]) after(fs, form, watchFields);
  }
  for (const name of ["stat", "lstat"]) after(fs.promises, name, watchFields);
  for (const name of ["open", "openSync"]) after(fs, name, (fd, path) => descriptors.set(fd, path));
  after(fs.promises, "open", (handle, path) => {
    descriptors.set((handle as { fd: number }).fd, path);
    after(handle as object, "stat", (stats) => watchFields(stats, path));
  });

  const files = Object.getPrototypeOf(Bun.file("/"));
  after(files, "stat", (stats, _, file) => watchFields(stats, (file as Bun.BunFile).name));
  after(Bun, "file", (file, path) => {
    Reflect.defineProperty(file as object, "lastModified", {
      configurable: true,
      get() {
        note("times", path);
        return Reflect.get(files, "lastModified", file);
      },
    });
  });
}
