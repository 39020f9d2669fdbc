/** Checks what a suite hands to the SDK. Bun strips types without checking them. */

import { inspect } from "node:util";
import type { Location } from "../wire";
import { callerLocation } from "./frames";
import { type FieldPath, fieldLabel, locateField } from "./keys";
import { SuiteError, suggest } from "./problem";

/** A value from the suite that knows where it was written. */
export class Input {
  private constructor(
    readonly value: unknown,
    /** What messages begin with, such as `service "app"`. */
    private readonly owner: string,
    private readonly call: () => Location | null,
    private readonly path: FieldPath,
    /** How much of `path` the owner already names. */
    private readonly ownerDepth: number,
  ) {}

  /** An argument of the call that the suite is making now. */
  static argument(owner: string, value: unknown, call: () => Location | null = callerLocation): Input {
    return new Input(value, owner, call, [], 0);
  }

  ownedBy(owner: string): Input {
    return new Input(this.value, owner, this.call, this.path, this.path.length);
  }

  get location(): Location | null {
    return locateField(this.call(), this.path);
  }

  private get label(): string {
    return fieldLabel(this.path.slice(this.ownerDepth));
  }

  get(key: string | number): Input {
    const value = (this.value as Record<string, unknown> | undefined)?.[key];
    return new Input(value, this.owner, this.call, [...this.path, key], this.ownerDepth);
  }

  /** `complaint` continues a sentence whose subject is this value. */
  fail(complaint: string, help: string | null): never {
    const subject = this.label ? `${this.owner}: "${this.label}"` : this.owner;
    throw new SuiteError(`${subject} ${complaint}`, help, this.location);
  }

  expected(kind: string, help = `give ${kind}`): never {
    if (this.value === undefined) this.fail(this.label ? "is missing" : "is undefined", help);
    this.fail(`must be ${kind}, but is ${describeValue(this.value)}`, help);
  }

  optional<T>(read: (input: Input) => T): T | null {
    return this.value === undefined ? null : read(this);
  }

  /** Checks that this is an object with no fields but `known`. `aliases` has other tools' names for them. */
  fields(known: readonly string[], aliases: Readonly<Record<string, string>> = {}): this {
    for (const [key, field] of this.entries()) {
      if (known.includes(key)) continue;
      const alias = Object.hasOwn(aliases, key) ? aliases[key] : undefined;
      const help = suggest(alias ?? key, known, "fields");
      throw new SuiteError(`${this.owner}: unknown field "${field.label}"`, help, field.location);
    }
    return this;
  }

  entries(): [string, Input][] {
    if (Object.prototype.toString.call(this.value) !== "[object Object]") this.expected("an object");
    return Object.keys(this.value as object).map((key) => [key, this.get(key)]);
  }

  /** The items of an array. None when it is left out. */
  list<T>(read: (item: Input) => T): T[] {
    if (this.value === undefined) return [];
    if (!Array.isArray(this.value)) this.expected("an array", "put it in square brackets");
    return Array.from(this.value, (_, index) => read(this.get(index)));
  }

  /** Any string, the empty one included. */
  text(): string {
    if (typeof this.value === "string") return this.value;
    const quotable = typeof this.value === "number" || typeof this.value === "boolean";
    this.expected("a string", quotable ? `put it in quotes: "${this.value}"` : undefined);
  }

  /** A string that can be handed to a program. */
  argument(): string {
    if (this.text().includes("\0")) this.fail("has a NUL character", "remove it");
    return this.text();
  }

  string(): string {
    if (this.argument().trim() === "") this.fail("is empty", "give it a value");
    return this.text();
  }

  absolutePath(): string {
    const path = this.string();
    if (!path.startsWith("/")) this.expected("an absolute path", `begin it with "/"`);
    return path;
  }

  /** Names and values of environment variables or build arguments. */
  variables(): Record<string, string> {
    if (this.value === undefined) return {};
    return Object.fromEntries(
      this.entries().map(([name, field]) => {
        if (!/^[^=\0]+$/.test(name)) field.fail("is not a valid name", `a name is not empty and has no "="`);
        if (field.value === undefined) {
          field.fail("is undefined", "give a string; the suite sees only host variables named with --env");
        }
        return [name, field.argument()];
      }),
    );
  }

  /** A string runs under the shell. */
  command(): string[] {
    if (typeof this.value === "string") return ["/bin/sh", "-c", this.string()];
    if (!Array.isArray(this.value)) this.expected("a string or an array of strings");
    return this.list((item) => item.argument());
  }

  nonEmptyCommand(): string[] {
    const command = this.command();
    if (command.length === 0) this.fail("is empty", "name the program to run");
    return command;
  }

  flag(): boolean {
    if (this.value !== undefined && typeof this.value !== "boolean") this.expected("true or false");
    return this.value === true;
  }

  integer(min: number, max: number, kind = `a whole number from ${min} to ${max}`): number {
    const { value } = this;
    if (typeof value === "number" && Number.isInteger(value) && value >= min && value <= max) return value;
    const quoted = typeof value === "string" && /^\d+$/.test(value);
    this.expected(kind, quoted ? "remove the quotes" : undefined);
  }

  port(): number {
    return this.integer(1, 65535, "a port number from 1 to 65535");
  }

  /** The upper bound is the longest delay that timers take. */
  milliseconds(): number {
    return this.integer(1, 2 ** 31 - 1, "a positive whole number of milliseconds");
  }

  seconds(): number {
    const { value } = this;
    if (typeof value === "number" && value > 0 && value <= 2_000_000) return value;
    this.expected("a positive number of seconds");
  }

  callback<F>(): F {
    if (typeof this.value !== "function") this.expected("a function");
    return this.value as F;
  }

  oneOf<const T extends string>(choices: readonly T[]): T {
    if (choices.includes(this.value as T)) return this.value as T;
    const kind = `one of ${choices.map((choice) => `"${choice}"`).join(", ")}`;
    this.expected(kind, typeof this.value === "string" ? suggest(this.value, choices, "choices") : undefined);
  }
}

export function describeValue(value: unknown): string {
  if (typeof value === "string")
    return JSON.stringify(value.length > 60 ? `${value.slice(0, 60)}...` : value);
  if (typeof value === "function") return "a function";
  if (Array.isArray(value)) return "an array";
  if (value instanceof Promise) return "a promise";
  return typeof value === "object" && value !== null ? "an object" : inspect(value);
}
