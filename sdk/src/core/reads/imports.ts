/**
 * Notes the paths on which each import's outcome depends. Bun's resolver lists whole folders, but
 * only a few names in them matter.
 */

import { dirname, resolve } from "node:path";
import { attempt, stringsIn } from "../objects";
import { isInstalled, isWithin, note, readingCode, root, unwatched } from "./journal";

const EXTENSIONS = [".tsx", ".ts", ".jsx", ".cts", ".cjs", ".js", ".mjs", ".mts", ".json", ".node"];
/** In a module's folder or above it, these change how it is compiled and what its imports mean. */
const SETTINGS = ["package.json", "tsconfig.json", "jsconfig.json"];

type Json = Record<string, unknown>;

/** For each module of the project, the files of the project that it has imported. */
export const imported: Map<string, Set<string>> = new Map();

/** The folders whose listings in Bun's cache are of this run. Null while all of them are. */
let current: Set<string> | null = null;
let resolving = false;

/** This process may have been restored in a later run, on files that have changed. */
export function distrustListings(): void {
  current = new Set();
}

export function watchImports(build: Bun.PluginBuilder): void {
  build.onResolve({ filter: /./ }, ({ path, importer }) => {
    if (resolving) return undefined;
    resolving = true;
    try {
      readingCode(() => noteImport(path, importer.replace(/^file:\/\//, "")));
    } finally {
      resolving = false;
    }
    return undefined;
  });
}

function noteImport(specifier: string, importer: string): void {
  const from = importer.startsWith("/") ? importer : process.cwd();
  // `Bun.resolve` gives a folder.
  const folder = kindOf(from) === "folder" || from.endsWith("/") ? resolve(from) : dirname(from);
  const isPath = /^(\.\.?(\/|$)|\/)/.test(specifier);
  if (!isWithin(root, folder) && !(isPath && isWithin(root, resolve(folder, specifier)))) return;
  if (isInstalled(folder) && isPath && isInstalled(resolve(folder, specifier))) return;

  noteFolder(folder);
  for (const name of new Set([specifier, specifier.replace(/\?.*/s, "")])) {
    for (const path of isPath ? [resolve(folder, name)] : placesOf(name, folder)) noteCandidates(path);
  }
  const target = resolveImport(specifier, folder)?.replace(/\?[^/]*$/, "");
  if (target === undefined || !isWithin(root, target)) return;
  noteFolder(dirname(target));
  note("file", target);
  imported.set(from, (imported.get(from) ?? new Set()).add(target));
}

export function resolveImport(specifier: string, folder: string): string | undefined {
  return attempt(() => Bun.resolveSync(specifier, folder));
}

function kindOf(path: string): "file" | "folder" | "missing" {
  const found = attempt(() => unwatched.statSync(path, { throwIfNoEntry: false }));
  if (found === undefined) return "missing";
  return found.isDirectory() ? "folder" : "file";
}

/** `folder` and those above it in the project, nearest first. */
function upwards(folder: string): string[] {
  return isWithin(root, folder) ? [folder, ...(folder === root ? [] : upwards(dirname(folder)))] : [];
}

function noteFolder(folder: string): void {
  for (const each of upwards(folder).reverse()) {
    for (const name of SETTINGS) note("file", `${each}/${name}`);
    if (current === null || current.has(each) || isInstalled(each)) continue;
    current.add(each);
    // Bun lists a folder again when it finds no such module in it.
    resolveImport(`${each}/.forkspec-missing`, root);
  }
}

/** All that Bun tries for a path, up to the first kind of match. */
function noteCandidates(path: string, isMain = false): void {
  if (!isWithin(root, path)) return;
  noteFolder(dirname(path));
  const isAnyFile = (paths: string[]): boolean => {
    for (const each of paths) note("file", each);
    return paths.some((each) => kindOf(each) === "file");
  };
  const extended = (stem: string): string[] => EXTENSIONS.map((extension) => stem + extension);
  if (isAnyFile([path]) || isInstalled(path)) return;
  // TypeScript lets an import name the file that it would compile to.
  const stem = path.replace(/\.([cm]?js|jsx)$/, "");
  isAnyFile([...extended(path), ...(stem === path ? [] : extended(stem))]);
  if (kindOf(path) !== "folder") return;
  noteFolder(path);
  isAnyFile(extended(`${path}/index`));
  const manifest = isMain ? {} : readJson(`${path}/package.json`);
  for (const main of stringsIn([manifest.main, manifest.module])) noteCandidates(resolve(path, main), true);
}

/** Where a name that is not a path may lead: by tsconfig.json, by package.json or to a package. */
function placesOf(name: string, folder: string): string[] {
  return upwards(folder).flatMap((each) => {
    if (isInstalled(each)) return [];
    const manifest = readJson(`${each}/package.json`);
    const isOwn = typeof manifest.name === "string" && isWithin(manifest.name, name);
    const exported = isOwn ? stringsIn(manifest.exports).filter((target) => !target.includes("*")) : [];
    const subpath = isOwn ? substitute(manifest.exports, `.${name.slice(String(manifest.name).length)}`) : [];
    const own = [...substitute(manifest.imports, name), ...exported, ...subpath];
    const configs = SETTINGS.slice(1).flatMap((file) => readConfigs(`${each}/${file}`, new Set()));
    const bases = configs.flatMap(([at, { baseUrl }]) => stringsIn(baseUrl).map((base) => resolve(at, base)));
    const mapped = configs.flatMap(([at, { paths }]) =>
      substitute(paths, name).flatMap((target) =>
        [at, ...bases].map((base) => resolve(base, target.replace(/^\$\{configDir\}/, each))),
      ),
    );
    return [
      ...own.map((target) => resolve(each, target)),
      ...mapped,
      ...[...bases, `${each}/node_modules`].flatMap((base) => {
        if (kindOf(base) === "folder") return [resolve(base, name)];
        note("file", base);
        return [];
      }),
    ];
  });
}

/** The `compilerOptions` of a tsconfig.json and of those that it extends, each with its folder. */
function readConfigs(file: string, seen: Set<string>): [string, Json][] {
  if (seen.has(file)) return [];
  seen.add(file);
  const config = readJson(file);
  const parents = stringsIn(config.extends).flatMap((name) => {
    const path = resolve(dirname(file), name);
    return /^[./]/.test(name) ? [path, `${path}.json`] : (resolveImport(name, dirname(file)) ?? []);
  });
  return [
    [dirname(file), Object(config.compilerOptions)],
    ...parents.flatMap((each) => readConfigs(each, seen)),
  ];
}

function readJson(path: string): Json {
  note("file", path);
  if (kindOf(path) !== "file") return {};
  // If it is not valid, Bun makes no use of it either.
  return Object(attempt(() => Bun.JSONC.parse(unwatched.readFileSync(path, "utf8"))));
}

/** The targets of every key of `map` that matches `name`. A key may have one `*`. */
export function substitute(map: unknown, name: string): string[] {
  return Object.entries(Object(map)).flatMap(([key, targets]) => {
    const [start = "", end] = key.split("*");
    if (end === undefined) return key === name ? stringsIn(targets) : [];
    if (!name.startsWith(start) || !name.endsWith(end)) return [];
    const middle = name.slice(start.length, name.length - end.length);
    return stringsIn(targets).map((target) => target.replaceAll("*", () => middle));
  });
}
