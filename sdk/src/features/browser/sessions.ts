/** `ctx.browser()`: the sessions of this fork, by name. */

import { BROWSER_OPTIONS, type BrowserOptions, type OpeningBrowser } from "../../api/types/browser";
import { unwrapDeep } from "../../core/provenance/unwrap";
import { Input } from "../../core/source/input";
import { SuiteError } from "../../core/source/problem";
import { sessionHandle } from "./handle";
import { Session } from "./session";

const DEFAULT_NAME = "default";

export class Sessions {
  readonly #byName = new Map<string, Session>();

  open(...given: unknown[]): OpeningBrowser {
    const [first, second] = given.map(unwrapDeep);
    const [givenName, givenOptions] =
      typeof first === "object" && !second ? [undefined, first] : [first, second];
    const nameInput = Input.argument("the name of a browser session", givenName);
    const name = nameInput.optional((input) => input.string()) ?? DEFAULT_NAME;
    if (/ \(\d+\)$/.test(name)) nameInput.fail("ends like the name of a pop-up", "drop the brackets");
    const input = Input.argument("ctx.browser", givenOptions === undefined ? {} : givenOptions).fields(
      BROWSER_OPTIONS,
    );
    const timeout = input.get("timeout").optional((field) => field.milliseconds());
    const { timeout: _, ...options } = input.value as BrowserOptions;

    const session = this.#byName.get(name) ?? new Session(name, options);
    this.#byName.set(name, session);
    for (const [key, value] of Object.entries(options)) {
      if (Bun.deepEquals(value, session.options[key as keyof typeof options])) continue;
      throw new SuiteError(
        `browser session "${name}" is already open with another "${key}"`,
        `give the option where the session is first opened, or open a new one: ctx.browser("other", { ${key} })`,
      );
    }
    if (timeout !== null) session.setTimeout(timeout);
    session.forgetLostPage();
    return sessionHandle(session);
  }

  beginTest(): void {
    for (const session of this.#byName.values()) if (session.isHandedOut) session.use();
  }

  /** Waits for the pages that have lost their connections since the last test. */
  async settle(): Promise<void> {
    await Promise.all([...this.#byName.values()].map((session) => session.settle()));
  }

  async endTest(failed: boolean): Promise<void> {
    await Promise.allSettled([...this.#byName.values()].map((session) => session.endTest(failed)));
  }
}
