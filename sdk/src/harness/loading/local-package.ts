/** Explains a failed import of a package that is part of the project, as in a workspace. */

import { existsSync, readFileSync, realpathSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import { attempt, stringsIn } from "../../core/objects";
import { resolveImport, substitute } from "../../core/reads/imports";
import { isUserFile, projectPath, projectRoot } from "../../core/source/frames";

type Manifest = Record<string, unknown>;

/** Undefined if `specifier` names no such package. */
export function localPackageHelp(specifier: string, importer: string): string | undefined {
  const isPath = /^[./]/.test(specifier);
  const name = /^(@[^/]+\/)?[^/]+/.exec(specifier)?.[0] ?? "";
  const folder = isPath ? resolve(dirname(importer), specifier) : findPackage(name, dirname(importer));
  const manifest = folder && read(`${folder}/package.json`);
  if (!folder || !manifest) return undefined;

  const files = entryFiles(manifest, isPath ? "." : `.${specifier.slice(name.length)}`);
  const pathTo = (file: string): string =>
    relative(dirname(importer), resolve(folder, file)).replace(/^(?!\.\.\/)/, "./");
  const found = (file: string): boolean => resolveImport(resolve(folder, file), projectRoot) !== undefined;
  const [where, built] = [`${projectPath(folder)}/`, files.find(found)];
  if (built) return `it is the project's own package in ${where}: import it as "${pathTo(built)}"`;
  const source = found("src/index") ? `"${pathTo("src/index")}"` : "a relative path";
  const missing = files[0] && projectPath(resolve(folder, files[0]));
  if (!missing) return `the package in ${where} doesn't export that: import its source, as ${source}`;
  return `${missing} doesn't exist: build the package in ${where} before the run, or import its source, as ${source}`;
}

function findPackage(name: string, from: string): string | undefined {
  const link = `${from}/node_modules/${name}`;
  if (existsSync(link)) return [realpathSync(link)].find((folder) => isUserFile(`${folder}/`));
  const member = workspaceMembers(from).find((folder) => read(`${folder}/package.json`)?.name === name);
  return member ?? (from.startsWith(`${projectRoot}/`) ? findPackage(name, dirname(from)) : undefined);
}

function workspaceMembers(root: string): string[] {
  const { workspaces } = read(`${root}/package.json`) ?? {};
  const patterns = stringsIn([workspaces, read(`${root}/pnpm-workspace.yaml`)?.packages]);
  return patterns
    .filter((pattern) => !pattern.startsWith("!"))
    .flatMap((pattern) => [...new Bun.Glob(`${pattern.replace(/\/$/, "")}/package.json`).scanSync(root)])
    .map((path) => dirname(resolve(root, path)))
    .filter((folder) => isUserFile(`${folder}/`));
}

/** The files that an import of `subpath`, such as "." or "./client", may lead to. */
function entryFiles({ exports, main, module }: Manifest, subpath: string): string[] {
  if (exports === undefined) return subpath === "." ? stringsIn([main ?? module ?? "index.js"]) : [subpath];
  const bySubpath = Object.keys(Object(exports))[0]?.startsWith(".") ? Object(exports) : { ".": exports };
  return substitute(bySubpath, subpath).filter((file) => !/\.d\.[cm]?ts$/.test(file));
}

function read(path: string): Manifest | undefined {
  return attempt(() => Object((path.endsWith(".yaml") ? Bun.YAML : JSON).parse(readFileSync(path, "utf8"))));
}
