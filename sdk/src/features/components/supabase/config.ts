/** A project's `supabase/` folder: its config.toml, and the SQL files that go with it. */

import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, resolve } from "node:path";
import { warnings } from "../../../api/define/for-runner";
import { locate, projectPath, projectRoot } from "../../../core/source/frames";
import { Input } from "../../../core/source/input";
import { SuiteError } from "../../../core/source/problem";

/** Dotted, as in `auth.email.enable_signup`, or a list where a key may have a dot. */
type Path = string | string[];

const VARIABLE = /^env\((\w+)\)$/;
/** Supabase's CLI skips a file of any other name. */
const MIGRATION = /^\d+_.*\.sql$/;
const SIZE = /^(\d+(?:\.\d+)?) ?([kmgt]?)i?b?$/i;

export class Config {
  readonly folder: string;
  readonly #root: Input;

  constructor(option: Input) {
    this.folder = projectPath(option.string());
    if (this.folder.split("/")[0] === "..")
      option.fail("is outside the project", "give a folder of the project");
    const file = this.#file("config.toml");
    if (!exists(file)) {
      option.fail(
        `is "${option.value}", which has no config.toml`,
        "give the folder that `supabase init` made",
      );
    }
    this.#root = Input.argument(file, parse(file), () => null);
  }

  at(path: Path): Input {
    return (typeof path === "string" ? path.split(".") : path).reduce(
      (table, key) => table.get(key),
      this.#root,
    );
  }

  /** The names of the tables inside one. */
  tables(path: string): string[] {
    return (this.at(path).optional((table) => table.entries()) ?? []).map(([name]) => name);
  }

  text(path: Path, fallback: string): string {
    return this.at(path).optional(text) ?? fallback;
  }

  texts(path: Path, fallback: string[]): string[] {
    return this.at(path).optional((list) => list.list(text)) ?? fallback;
  }

  /** For a secret of an outside service: a suite that never calls it needn't be given one. */
  secret(path: string): string {
    const written = this.at(path).optional((field) => field.argument()) ?? "";
    return written.replace(VARIABLE, (all, name) => process.env[name] ?? all);
  }

  flag(path: Path, fallback: boolean): boolean {
    const field = this.at(path);
    if (!isVariable(field)) return field.optional(() => field.flag()) ?? fallback;
    if (!/^(true|false)$/i.test(text(field)))
      field.fail("names a variable that is not true or false", "set it to one");
    return text(field).toLowerCase() === "true";
  }

  number(path: Path, fallback: number): number {
    const field = this.at(path);
    if (!isVariable(field))
      return field.optional(() => field.integer(0, 2 ** 31, "a whole number")) ?? fallback;
    if (!/^\d+$/.test(text(field)))
      field.fail("names a variable that is not a whole number", "set it to one");
    return Number(text(field));
  }

  /** Supabase counts in powers of 1,024, whether or not the unit has an "i". */
  bytes(path: Path): number | null {
    return this.at(path).optional((field) => {
      if (typeof field.value === "number") return field.value;
      const [, count, unit = ""] = SIZE.exec(text(field)) ?? field.expected(`a size such as "50MiB"`);
      return Math.floor(Number(count) * 1024 ** (unit ? "kmgt".indexOf(unit.toLowerCase()) + 1 : 0));
    });
  }

  /** Custom roles, then the migrations in name order. Paths are from the project's root. */
  schemaFiles(): string[] {
    const roles = [this.#file("roles.sql")].filter(exists);
    const folder = this.#file("migrations");
    if (!this.flag("db.migrations.enabled", true) || !exists(folder)) return roles;
    const names = readdirSync(resolve(projectRoot, folder)).sort();
    const skipped = names.filter((name) => /^[^.].*\.sql$/i.test(name) && !MIGRATION.test(name));
    if (skipped.length > 0) {
      const message = `${folder}: these files are skipped, as by Supabase's CLI`;
      warnings.push({ message, location: null, details: skipped, help: "name each <timestamp>_name.sql" });
    }
    const files = names
      .filter((name, index) => MIGRATION.test(name) && !(index === 0 && isOldInit(name)))
      .map((name) => `${folder}/${name}`);
    return [...roles, ...files.filter((file) => !statSync(resolve(projectRoot, file)).isDirectory())];
  }

  seedFiles(): string[] {
    if (!this.flag("db.seed.enabled", true)) return [];
    const paths = this.at("db.seed.sql_paths");
    if (paths.value === undefined) return [this.#file("seed.sql")].filter(exists);
    const files = paths.list((item) => {
      const pattern = this.#file(text(item));
      if (pattern.split("/")[0] === "..") item.fail("is outside the project", "give a file of the project");
      const found = exists(pattern) ? [pattern] : [...new Bun.Glob(pattern).scanSync(projectRoot)].sort();
      // `supabase init` names seed.sql without making it.
      if (found.length === 0 && basename(pattern) !== "seed.sql") {
        item.fail(`is "${item.value}", which matches no file`, `give a path from ${this.folder}/`);
      }
      return found;
    });
    return [...new Set(files.flat())];
  }

  #file(path: string): string {
    return projectPath(resolve(projectRoot, this.folder, path));
  }
}

/** Early versions of the CLI wrote Supabase's own schema there, which the image now has. */
function isOldInit(name: string): boolean {
  return Number(/(\d{14})_init\.sql/.exec(name)?.[1]) < 20211209000000;
}

function exists(path: string): boolean {
  return existsSync(resolve(projectRoot, path));
}

function parse(file: string): object {
  const lines = new TextDecoder().decode(readFileSync(resolve(projectRoot, file))).split(/\r?\n/);
  const faultIn = (count: number): string | undefined => {
    try {
      Bun.TOML.parse(lines.slice(0, count).join("\n"));
      return undefined;
    } catch (error) {
      return (error as Error).message;
    }
  };
  const fault = faultIn(lines.length);
  if (fault === undefined) return Bun.TOML.parse(lines.join("\n"));
  // Bun's error has no line. The fault begins after the longest start of the file that is sound.
  const sound = lines.findLastIndex((_, count) => faultIn(count) === undefined);
  const message = `${file} can't be read: ${fault.replace("TOML Parse error: ", "")}`;
  throw new SuiteError(message, "correct it, and save it as UTF-8", locate(file, sound + 1, 1));
}

function isVariable({ value }: Input): boolean {
  return typeof value === "string" && VARIABLE.test(value);
}

function text(field: Input): string {
  const [, name] = VARIABLE.exec(field.argument()) ?? [];
  if (name === undefined) return field.text();
  return process.env[name] ?? field.fail(`needs the variable ${name}`, `set it, and pass --env ${name}`);
}
