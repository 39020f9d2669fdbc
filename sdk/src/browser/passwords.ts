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
