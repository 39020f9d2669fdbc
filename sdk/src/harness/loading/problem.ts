/** Explains why a module of the suite could not be imported. */

import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { attempt } from "../../core/objects";
import { resolveImport } from "../../core/reads/imports";
import { sourceColumn } from "../../core/source/columns";
import {
  errorFrames,
  frameLocation,
  locate,
  locateOffset,
  projectPath,
  projectRoot,
  sourceLines,
} from "../../core/source/frames";
import { closest, SuiteError, suggest } from "../../core/source/problem";
import { errorMessage } from "../../core/timeline/entry";
import type { Location, Problem } from "../../core/wire";
import { SDK_MODULES } from "./load";
import { localPackageHelp } from "./local-package";

/** `module` is the one that was being imported, relative to the project's root. */
export function loadProblem(error: unknown, module: string, folder: string): Problem {
  if (error instanceof AggregateError && error.errors.some(isBunMessage)) {
    return loadProblem(error.errors.find(isBunMessage), module, folder);
  }
  if (error instanceof SuiteError) return error.toProblem();
  if (error instanceof BuildMessage) return syntaxError(error, module);
  if (error instanceof ResolveMessage) return unresolvedImport(error, module, folder);

  const [title = "", ...details] = errorMessage(error).split("\n");
  const missing =
    /^Export named '(.+)' not found in module '(.+)'|^Missing '(default)' export in module '(.+)'/.exec(
      title,
    );
  if (missing) return missingExport(missing[1] ?? "default", missing[2] ?? missing[4] ?? "", module);

  const location = frameLocation(errorFrames(error)[0]);
  const early = /^Cannot access '(.+)' before initialization/.exec(title)?.[1];
  if (early) {
    return problem(
      `"${early}" is used before it is defined`,
      location,
      "define it first; if two modules import each other, move what they share to a third",
    );
  }
  const kind = error instanceof Error && error.name !== "Error" ? `${error.name}: ` : "";
  const help = "fix that line; if it needs a service, move it into a test or a setup";
  return {
    ...problem(`${location?.file ?? module} threw while loading: ${kind}${title}`, location, help),
    details,
  };
}

function problem(message: string, location: Location | null, help: string): Problem {
  return { message, location, details: [], help };
}

function isBunMessage(error: unknown): boolean {
  return error instanceof BuildMessage || error instanceof ResolveMessage;
}

function syntaxError({ position, message }: BuildMessage, module: string): Problem {
  const location = position
    ? locate(position.file, position.line, sourceColumn(position.file, position.line, position.column))
    : null;
  return problem(`syntax error in ${location?.file ?? module}: ${message}`, location, "fix the syntax there");
}

function unresolvedImport({ specifier, referrer }: ResolveMessage, module: string, folder: string): Problem {
  const importer = referrer || resolve(projectRoot, module);
  const location = findText(importer, new RegExp(`["'\`]${RegExp.escape(specifier)}["'\`]`));
  const message = `${projectPath(importer)} imports "${specifier}"`;
  const isPath = /^[./]/.test(specifier);
  const near = isPath ? nearFile(importer, specifier) : closest(specifier, [...SDK_MODULES.keys()]);
  const fix = isPath
    ? "a path starts at the importing file"
    : `add it to the dependencies in ${folder}/package.json`;
  const help = localPackageHelp(specifier, importer) ?? (near ? `did you mean "${near}"?` : fix);
  return problem(`${message}, which was not found`, location, help);
}

function nearFile(importer: string, specifier: string): string | undefined {
  const folder = resolve(dirname(importer), dirname(specifier));
  if (!existsSync(`${folder}/`)) return undefined;
  const names = readdirSync(folder).flatMap((name) => (name.endsWith(".ts") ? name.slice(0, -3) : []));
  const near = closest(basename(specifier), names);
  return near && `${dirname(specifier)}/${near}`;
}

function missingExport(name: string, from: string, module: string): Problem {
  const location = findImport(resolve(projectRoot, module), name, from, new Set());
  const served = SDK_MODULES.get(from);
  const message = `${served ? `"${from}"` : projectPath(from)} has no export named "${name}"`;
  if (served) {
    const home = [...SDK_MODULES].find(([path, exports]) => path[0] === from[0] && name in exports)?.[0];
    return problem(
      message,
      location,
      home ? `import it from "${home}"` : suggest(name, Object.keys(served), "exports"),
    );
  }
  const { exports } = scan(from);
  if (name === "default") return problem(message, location, "put the name that you import in braces");
  const near = closest(name, exports);
  return problem(message, location, near ? `did you mean "${near}"?` : "export it there");
}

/** Bun doesn't say which module asked for a missing export, so this follows the imports. */
function findImport(file: string, name: string, from: string, seen: Set<string>): Location | null {
  if (seen.has(file) || file.includes("/node_modules/")) return null;
  seen.add(file);
  for (const { path } of scan(file).imports) {
    const target = SDK_MODULES.has(path) ? path : resolveImport(path, dirname(file));
    const binding =
      name === "default" ? "(?<=import\\s+)\\w+" : `(?<![\\w$])${RegExp.escape(name)}(?![\\w$])`;
    const pattern = new RegExp(`${binding}(?=[^;"']*from\\s*["']${RegExp.escape(path)}["'])`);
    const found =
      (target === from ? findText(file, pattern) : null) ??
      (target?.startsWith("/") ? findImport(target, name, from, seen) : null);
    if (found) return found;
  }
  return null;
}

function scan(file: string): { exports: string[]; imports: { path: string }[] } {
  const scanned = attempt(() => new Bun.Transpiler({ loader: "ts" }).scan(sourceLines(file).join("\n")));
  return scanned ?? { exports: [], imports: [] };
}

function findText(file: string, pattern: RegExp): Location | null {
  const text = sourceLines(file).join("\n");
  const offset = text.search(pattern);
  return offset < 0 ? null : locateOffset(file, text, offset);
}
