/** What a compose file asks for and doesn't get. Each is named, unless the suite has accepted it. */

import { warnings } from "../../api/define/for-runner";
import type { Input } from "../../core/source/input";
import { suggest } from "../../core/source/problem";
import type { Field } from "./field";
import { HOW_TO_SET } from "./interpolate";

export interface Keys {
  /** Honoured, refused by whoever reads them, or only a description for Docker and its tools. */
  known: string;
}

export class Gaps {
  readonly #unset = new Set<string>();
  readonly #leftOut = new Set<string>();
  readonly #notes = new Set<string>();

  constructor(
    readonly call: Input,
    private readonly ignored: readonly string[],
  ) {}

  /** `key` is the path below a service, such as `build.ssh`. The file's own keys have no `service`. */
  isIgnored(service: string | null, key: string): boolean {
    return this.ignored.includes(key) || this.ignored.includes(`${service}.${key}`);
  }

  /** The value of `key`, or a null if the suite ignores that key. */
  unlessIgnored(service: string | null, key: string, field: Field): Field {
    return this.isIgnored(service, key) ? field.with(null) : field;
  }

  /** For reading something ahead of its turn: it accepts the same, and nobody reports its notes. */
  unreported(): Gaps {
    return new Gaps(this.call, this.ignored);
  }

  /** For what would be another stack without it. Returns only if the suite has accepted that. */
  refuse(service: string | null, key: string, field: Field, complaint = "is not supported"): void {
    if (this.isIgnored(service, key)) return;
    const option = `ignore: ["${service === null ? key : `${service}.${key}`}"]`;
    const or = service === null ? "" : `, or leave the service out with without: ["${service}"]`;
    field.fail(complaint, `to run without it, give fromCompose ${option}${or}`);
  }

  unset(name: string): void {
    if (!this.ignored.includes(name)) this.#unset.add(name);
  }

  /** For a name with no value. Compose would have looked among the host's variables. */
  leftOut(name: string): void {
    if (!this.ignored.includes(name)) this.#leftOut.add(name);
  }

  note(text: string): void {
    this.#notes.add(text);
  }

  /** Refuses the keys of `field` that Compose doesn't know either. */
  check(service: string | null, prefix: string, field: Field, { known }: Keys): void {
    const keys: string[] = known.match(/\S+/g) ?? [];
    for (const [key, inner] of field.entries()) {
      if (keys.includes(key) || key.startsWith("x-") || this.isIgnored(service, prefix + key)) continue;
      inner.fail("is not a key of compose files", suggest(key, keys, "keys"));
    }
  }

  report(file: string): void {
    const say = (message: string, details: string[], help: string | null): void => {
      warnings.push({ message: `${file}: ${message}`, location: null, details, help });
    };
    const accept = (keys: Iterable<string>): string =>
      `to accept that, give fromCompose ignore: [${[...keys].map((key) => `"${key}"`).join(", ")}]`;
    if (this.#leftOut.size > 0) {
      const help = `set them in the .env beside the compose file, or pass them with --env; ${accept(this.#leftOut)}`;
      say("these variables are not set, so they are left out", [[...this.#leftOut].join(", ")], help);
    }
    for (const name of this.#unset) say(`the variable ${name} is not set, so it is empty`, [], HOW_TO_SET);
    for (const note of this.#notes) say(note, [], null);
  }
}
