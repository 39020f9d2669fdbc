/**
 * Hides what was typed into a password field where it stands by itself, however short or common it
 * is. The runner finds the copies in other text.
 */

import { inspect } from "node:util";
import { notePassword } from "./for-masking";
import { formatInline } from "./format";

export const MASK = "********";

export class Passwords {
  /** Grows whenever a password field changes. */
  changes = 0;
  readonly #seen = new Set<string>();

  constructor(private readonly shared?: Passwords) {}

  add(text: string): void {
    this.shared?.add(text);
    this.changes++;
    if (text === "") return;
    this.#seen.add(text);
    if (!this.shared) notePassword(text);
  }

  has(value: unknown): boolean {
    return this.#seen.has(value as string);
  }

  /** Copies only the arrays and plain objects that hold a password, so that all else keeps its identity. */
  hide<T>(value: T): T {
    if (this.#seen.size === 0) return value;
    const done = new Map<object, unknown>();
    const visit = (item: unknown): unknown => {
      if (typeof item === "string") return this.hideInText(item);
      if (typeof item !== "object" || item === null) return item;
      if (!Array.isArray(item) && Object.getPrototypeOf(item) !== Object.prototype) return item;
      if (done.has(item)) return done.get(item);
      done.set(item, "[Circular]");
      const members = Object.entries(item);
      const hidden = members.map(([key, member]) => [key, visit(member)] as const);
      const same = hidden.every(([, member], index) => Object.is(member, members[index]?.[1]));
      done.set(item, same ? item : Object.assign(Array.isArray(item) ? [] : {}, Object.fromEntries(hidden)));
      return done.get(item);
    };
    return visit(value) as T;
  }

  /** For a string that may be a field's value, markup or an accessibility tree. */
  hideInText(text: string): string {
    if (this.#seen.size === 0) return text;
    return this.has(text) ? MASK : this.hideInTree(this.hideInMarkup(text));
  }

  /** For a message that quotes values. */
  hideInMessage(message: string): string {
    return this.#seen
      .values()
      .flatMap((password) => [formatInline(password), inspect(password)])
      .reduce((rest, quoted) => rest.replaceAll(quoted, `"${MASK}"`), message);
  }

  /** Frameworks copy a field's value to its attribute, and Playwright quotes elements in errors. */
  hideInMarkup(text: string): string {
    return this.#seen
      .values()
      .flatMap((password) => [password, escapeAttribute(password)])
      .reduce((rest, password) => rest.replaceAll(`value="${password}"`, `value="${MASK}"`), text);
  }

  /** Playwright prints a field's value after its name or as a child, and may quote it. */
  hideInTree(tree: string): string {
    const forms = new Set(
      this.#seen.values().flatMap((password) => {
        const plain = password.replace(/\s+/g, " ").trim();
        return [plain, JSON.stringify(plain)];
      }),
    );
    return tree.replace(/^\s*- '?(?:textbox|text:).*$/gm, (line) => {
      const colon = [...line.matchAll(/: /g)].find(({ index }) => forms.has(line.slice(index + 2)));
      return colon ? `${line.slice(0, colon.index)}: ${MASK}` : line;
    });
  }
}

/** Those of all sessions, for assertions, which don't know where a value came from. */
export const everyPassword: Passwords = new Passwords();

const ENTITIES: Record<string, string> = { "&": "amp", '"': "quot", "<": "lt", ">": "gt", "\u00a0": "nbsp" };

function escapeAttribute(text: string): string {
  return text.replace(/[&"<>\u00a0]/g, (character) => `&${ENTITIES[character]};`);
}
