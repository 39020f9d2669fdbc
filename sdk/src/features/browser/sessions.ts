/** `ctx.browser()`: the sessions of this fork, by name. */

import { checkBrowserOptions } from "../../api/define/browser";
import type { BrowserDefaults, BrowserOptions, OpeningBrowser } from "../../api/types/browser";
import { unwrapDeep } from "../../core/provenance/unwrap";
import { Input } from "../../core/source/input";
import { SuiteError } from "../../core/source/problem";
import { sessionHandle } from "./handle";
import { playwright } from "./playwright";
import { Session } from "./session";

const DEFAULT_NAME = "default";

export class Sessions {
  readonly #byName = new Map<string, Session>();

  constructor(private readonly defaults: BrowserDefaults = {}) {}

  open(...given: unknown[]): OpeningBrowser {
    const [first, second] = given.map(unwrapDeep);
    const [givenName, givenOptions] =
      typeof first === "object" && !second ? [undefined, first] : [first, second];
    const nameInput = Input.argument("the name of a browser session", givenName);
    const name = nameInput.optional((input) => input.string()) ?? DEFAULT_NAME;
    if (/ \(\d+\)$/.test(name)) nameInput.fail("ends like the name of a pop-up", "drop the brackets");
    const input = Input.argument("ctx.browser", givenOptions === undefined ? {} : givenOptions);
    input
      .get("testIdAttribute")
      .optional((field) =>
        field.fail(
          "holds for every session",
          "give it to defineEnvironment, as browser: { testIdAttribute }",
        ),
      );
    const { timeout, defaultBrowserType: _, ...options } = checkBrowserOptions(input).value as BrowserOptions;

    const session = this.#byName.get(name) ?? this.#create(name, options);
    for (const [key, value] of Object.entries(options)) {
      if (Bun.deepEquals(value, session.options[key as keyof typeof options])) continue;
      throw new SuiteError(
        `browser session "${name}" is already open with another "${key}"`,
        `give the option where the session is first opened, or open a new one: ctx.browser("other", { ${key} })`,
      );
    }
    if (timeout !== undefined) session.setTimeout(timeout);
    session.forgetLostPage();
    return sessionHandle(session);
  }

  #create(name: string, options: BrowserOptions): Session {
    const { testIdAttribute, timeout, defaultBrowserType: _, ...defaults } = this.defaults;
    if (testIdAttribute !== undefined) playwright().selectors.setTestIdAttribute(testIdAttribute);
    const session = new Session(name, { ...defaults, ...options });
    if (timeout !== undefined) session.setTimeout(timeout);
    this.#byName.set(name, session);
    return session;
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
