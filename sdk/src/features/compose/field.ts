/** A value of a compose file that knows where it was written. */

import { SuiteError } from "../../core/source/problem";
import type { Location } from "../../core/wire";
import { HOW_TO_SET } from "./interpolate";
import { inProject, isStrayLink, kindOf, STRAY_LINK } from "./text";

/** A scalar is the text that Compose would make of it. */
type Value = null | string | Field[] | Map<string, Field>;

export interface FieldOrigin {
  /** The keys that lead to it, such as `services.web.ports`. */
  name: string;
  location: Location;
  /** Where its relative paths start. */
  folder: string;
  tag?: "!reset" | "!override";
  /** Written as a number, without quotes. */
  isNumber?: boolean;
  /** A variable in it that is not set, and so the likely cause of any fault. */
  unset?: string;
}

export class Field {
  constructor(
    readonly value: Value,
    readonly origin: FieldOrigin,
  ) {}

  with(value: Value): Field {
    return new Field(value, this.origin);
  }

  /** A key that is left out gives a null. */
  get(key: string): Field {
    const found = this.value instanceof Map ? this.value.get(key) : undefined;
    const { name, location, folder } = this.origin;
    return found ?? new Field(null, { name: name ? `${name}.${key}` : key, location, folder });
  }

  /** As `get`, for keys such as `deploy.resources`. */
  at(path: string): Field {
    return path.split(".").reduce((outer: Field, key) => outer.get(key), this);
  }

  /** `complaint` continues a sentence whose subject is this value. */
  fail(complaint: string, help: string | null): never {
    const { name, location, unset } = this.origin;
    const fix = unset === undefined ? help : `the variable ${unset} is empty: ${HOW_TO_SET}`;
    throw new SuiteError(`${location.file}${name && `: ${name}`} ${complaint}`, fix, location);
  }

  expected(kind: string): never {
    this.fail(this.value === null ? "is missing" : `must be ${kind}`, `give ${kind}`);
  }

  optional<T>(read: (field: Field) => T): T | undefined {
    return this.value === null ? undefined : read(this);
  }

  text(): string {
    return typeof this.value === "string" ? this.value : this.expected("a string");
  }

  /** Undefined if it is left out or empty, as after an unset variable. */
  word(): string | undefined {
    return this.optional((field) => field.text()) || undefined;
  }

  flag(otherwise = false): boolean {
    const text = this.word();
    if (text === undefined) return otherwise;
    if (!/^(true|y|yes|on|false|n|no|off)$/i.test(text)) this.expected("true or false");
    return /^(t|y|on)/i.test(text);
  }

  items(): Field[] {
    return this.value === null ? [] : Array.isArray(this.value) ? this.value : this.expected("a list");
  }

  /** A list, or a string that stands for a list of one. */
  oneOrMore(): Field[] {
    return typeof this.value === "string" ? [this] : this.items();
  }

  entries(): [string, Field][] {
    if (this.value === null) return [];
    return this.value instanceof Map ? [...this.value] : this.expected("a mapping");
  }

  keys(): string[] {
    return this.entries().map(([key]) => key);
  }

  texts(): string[] {
    return this.items().map((item) => item.text());
  }

  /** From the project's root. */
  path(): string {
    const found = inProject(this.origin.folder, this.text());
    return found ?? this.fail(`is "${this.value}", which is outside the project`, "use a path inside it");
  }

  file(): string {
    if (kindOf(this.path()) === "file") return this.path();
    if (isStrayLink(this.path())) this.fail(`names ${this.path()}, ${STRAY_LINK}`, "put a copy in its place");
    this.fail(`names ${this.path()}, which is not a file`, "create it, or correct the path");
  }
}
