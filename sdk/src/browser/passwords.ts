/** Keeps what was typed into password fields out of the report. */

export const MASK = "********";

export class Passwords {
  /** Grows whenever a password field changes. */
  changes = 0;
  readonly #seen = new Set<string>();

  add(text: string): void {
    this.changes++;
    if (text !== "") this.#seen.add(text);
  }

  has(value: unknown): boolean {
    return this.#seen.has(value as string);
  }

  /** Frameworks copy a field's value to its attribute, and Playwright quotes elements in errors. */
  hideInMarkup(text: string): string {
    return this.#seen
      .values()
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
