/** A suite's files as the compiler sees them, with a note of each path that it looked at. */

import { existsSync, readdirSync, realpathSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import type TS from "typescript";
import { packages, ts } from "./compiler";

export const SDK_ROOT = `${dirname(import.meta.dir)}/`;
const SDK_NAME = /^(?:forkspec|@specific\.dev\/spectest)(?:\/(components|coverage))?$/;

/** What a suite's own tsconfig.json may decide. The rest must be as the harness runs it. */
const STRICTNESS =
  /^(strict|no(Implicit|Unused|Unchecked|Fallthrough|PropertyAccess)|allowUn|exactOptional|useUnknown)/;
const SYNTAX = /^(paths|pathsBasePath|baseUrl|jsx|experimentalDecorators)/;

const OPTIONS: TS.CompilerOptions = {
  target: ts.ScriptTarget.ESNext,
  module: ts.ModuleKind.Preserve,
  moduleResolution: ts.ModuleResolutionKind.Bundler,
  moduleDetection: ts.ModuleDetectionKind.Force,
  jsx: ts.JsxEmit.Preserve,
  allowImportingTsExtensions: true,
  allowJs: true,
  strict: true,
  libReplacement: false,
  skipLibCheck: true,
  noEmit: true,
  // Looked at first, so that a suite's own copy of Node's types is not loaded beside ours.
  typeRoots: [`${packages}/@types`],
  types: [],
};

/** Stands in for the megabytes that declare these, as far as the types of wrapped values need them. */
const LIGHT_GLOBALS = {
  path: `${SDK_ROOT}check/globals.d.ts`,
  text: `
    interface Response {
      readonly status: number; readonly ok: boolean; readonly type: string; readonly headers: Headers;
      readonly bodyUsed: boolean; json(): Promise<any>; text(): Promise<string>; clone(): Response;
    }
    interface Headers { get(name: string): string | null; getSetCookie(): string[] }
    interface URL { href: string; toJSON(): string }
    interface Request { readonly url: string; readonly method: string; clone(): Request }
    interface RequestInit { method?: string; headers?: any; body?: any; [other: string]: any }
    interface AbortSignal { throwIfAborted(): void }
    declare function fetch(input: unknown, init?: unknown): Promise<Response>;`,
};

/** The parts of the standard library through which a wrapped value or a promise can pass. */
const LIGHT_LIB = `es5 es2015.core es2015.collection es2015.generator es2015.iterable es2015.promise
  es2015.symbol.wellknown es2016.array.include es2017.object es2018.asyncgenerator es2018.promise
  es2019.array es2019.object es2020.promise es2021.promise es2022.array es2023.array`;
const FULL_LIB = "esnext dom dom.iterable dom.asynciterable";

/** Most of a declaration file, and quicker to cut out than to scan. */
const DOC_COMMENT = /^[ \t]*\/\*\*[\s\S]*?\*\//gm;

type Keep = (name: TS.StringLiteralLike, importer: string) => boolean;

function lib(names: string): string[] {
  return names.split(/\s+/).map((name) => `lib.${name}.d.ts`);
}

/** The SDK annotates what it exports, so its types need no module that gives it only values. */
function importsOnlyValues({ parent }: TS.Node): boolean {
  if (!ts.isImportDeclaration(parent) || parent.importClause?.isTypeOnly) return false;
  const names = parent.importClause?.namedBindings;
  return !names || !ts.isNamedImports(names) || !names.elements.some((name) => name.isTypeOnly);
}

export class SuiteSources {
  readonly read = new Set<string>();
  readonly settingsErrors: TS.Diagnostic[] = [];
  readonly #root: string;
  readonly #suite: string;
  readonly #roots: string[];
  readonly #options = { ...OPTIONS };
  readonly #parsed = new Map<string, TS.SourceFile | undefined>();
  readonly #files = {
    fileExists: (path: string) => ts.sys.fileExists(this.#note(path)),
    readFile: (path: string) =>
      path === LIGHT_GLOBALS.path ? LIGHT_GLOBALS.text : ts.sys.readFile(this.#note(path)),
  };

  constructor(root: string, folder: string) {
    this.#root = root;
    this.#suite = resolve(root, folder);
    const isRoot = (path: string): boolean =>
      path.endsWith(".d.ts") || (path.startsWith(`${this.#suite}/tests/`) && path.endsWith(".ts"));
    this.#roots = [`${this.#suite}/index.ts`, ...this.#walk(this.#suite, []).filter(isRoot)];
    this.#readSettings();
  }

  isInSuite(path: string): boolean {
    return path.startsWith(`${this.#suite}/`);
  }

  /** The modules of the suite and those of the project that they import. No types are loaded. */
  userFiles(): TS.SourceFile[] {
    const keep: Keep = ({ text }) => !SDK_NAME.test(text);
    const files = this.#program([], { noLib: true }, keep, false).getSourceFiles();
    return files.filter(({ fileName }) => this.#isUsers(fileName) && !fileName.endsWith(".json"));
  }

  /** With the DOM's types, for the functions that a test runs in a page. */
  fullProgram(): TS.Program {
    return this.#program([], { lib: lib(FULL_LIB), types: ["bun"] }, () => true, true);
  }

  /** Enough to tell which values are wrapped. Playwright's types only if a browser may be used. */
  lightProgram(files: TS.SourceFile[]): TS.Program {
    const usesBrowser = files.some(({ text }) => /browser|locator|\bFrame\b/i.test(text));
    const keep: Keep = (name, importer) => {
      if (importer.includes("/playwright-core/")) return !name.text.endsWith("/protocol");
      if (!importer.startsWith(SDK_ROOT)) return true;
      if (importsOnlyValues(name)) return false;
      return name.text.startsWith(".") || (usesBrowser && name.text === "playwright-core");
    };
    return this.#program([LIGHT_GLOBALS.path], { lib: lib(LIGHT_LIB) }, keep, true);
  }

  #program(more: string[], settings: TS.CompilerOptions, keep: Keep, withPackages: boolean): TS.Program {
    const options = { ...this.#options, ...settings };
    const base = ts.createCompilerHost(options);
    const resolutions = ts.createModuleResolutionCache(this.#root, (path) => path, options);
    const host: TS.CompilerHost = {
      ...base,
      ...this.#files,
      directoryExists: (path) => ts.sys.directoryExists(path) || !this.#note(path),
      getSourceFile: (path, version) => this.#parse(path, version),
      resolveModuleNameLiterals: (literals, importer) =>
        literals.map((literal) => {
          if (!keep(literal, importer)) return { resolvedModule: undefined };
          const name = literal.text;
          const sdk = SDK_NAME.exec(name);
          const target = sdk ? `${SDK_ROOT}${sdk[1] ? `${sdk[1]}/` : ""}index` : name;
          const found = ts.resolveModuleName(target, importer, options, host, resolutions);
          const isSkipped = !withPackages && !this.#isUsers(found.resolvedModule?.resolvedFileName ?? "");
          return isSkipped ? { resolvedModule: undefined } : found;
        }),
    };
    if (options.types?.length === 0) {
      host.resolveTypeReferenceDirectiveReferences = (names) =>
        names.map(() => ({ resolvedTypeReferenceDirective: undefined }));
    }
    return ts.createProgram({ rootNames: [...this.#roots, ...more], options, host });
  }

  /** Once for all programs, so that a node found in one can be asked about in the next. */
  #parse(path: string, given: TS.ScriptTarget | TS.CreateSourceFileOptions): TS.SourceFile | undefined {
    if (!this.#parsed.has(path)) {
      const whole = this.#files.readFile(path);
      const text = path.endsWith(".d.ts") && !this.#isUsers(path) ? whole?.replace(DOC_COMMENT, "") : whole;
      const options = typeof given === "object" ? given : { languageVersion: given };
      const lean = { ...options, jsDocParsingMode: ts.JSDocParsingMode.ParseForTypeInfo };
      try {
        const file =
          text === undefined ? undefined : ts.createSourceFile(path, text, lean, this.#isUsers(path));
        this.#parsed.set(path, file);
      } catch (cause) {
        throw new Error(`could not parse ${relative(this.#root, path)}: ${cause}`);
      }
    }
    return this.#parsed.get(path);
  }

  #isUsers(path: string): boolean {
    return path.startsWith(`${this.#root}/`) && !path.includes("/node_modules/");
  }

  #note(path: string): string {
    if (path.startsWith(`${this.#root}/`)) this.read.add(relative(this.#root, path));
    return path;
  }

  /** `above` keeps a link to an enclosing folder from being followed for ever. */
  #walk(folder: string, above: string[]): string[] {
    const real = realpathSync(this.#note(folder));
    if (above.includes(real)) return [];
    return readdirSync(folder)
      .sort()
      .flatMap((name) => {
        const path = `${folder}/${name}`;
        if (name === "node_modules" || name.startsWith(".") || !existsSync(path)) return [];
        return ts.sys.directoryExists(path) ? this.#walk(path, [...above, real]) : [path];
      });
  }

  /** Bun takes `paths` from the nearest tsconfig.json, which may be the app's. */
  #readSettings(): void {
    const path = [this.#suite, this.#root].map((at) => `${at}/tsconfig.json`).find(this.#files.fileExists);
    if (path === undefined) return;
    const { config, error } = ts.readConfigFile(path, this.#files.readFile);
    if (error && this.isInSuite(path)) this.settingsErrors.push(error);
    const host = { ...this.#files, useCaseSensitiveFileNames: true, readDirectory: () => [] };
    const { options } = ts.parseJsonConfigFileContent(config ?? {}, host, dirname(path), {}, path);
    for (const name of Object.keys(options)) {
      if (SYNTAX.test(name) || (this.isInSuite(path) && STRICTNESS.test(name))) {
        this.#options[name] = options[name];
      }
    }
    // The types of wrapped values tell null from a value.
    this.#options.strictNullChecks = true;
  }
}
