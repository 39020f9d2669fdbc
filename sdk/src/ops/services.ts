/** The services of one fork: those of the environment, and those that tests have started. */

import { Input } from "../define/input";
import type { Service } from "../define/types";
import { unwrapDeep } from "../provenance/unwrap";
import { makingHelpers } from "../reads/boot";
import { SuiteError, suggest } from "../source/problem";
import type { ServiceContext } from "./types";

export class Services {
  /** `ctx.svc`. A misspelt key is refused by name. */
  readonly helpers: Record<string, unknown> = new Proxy(
    {},
    {
      get: (known, key) => {
        // The language itself asks for `then` and `toJSON`.
        if (typeof key === "string" && !(key in known) && key !== "then" && key !== "toJSON") this.check(key);
        return Reflect.get(known, key);
      },
    },
  );
  readonly #keys: string[] = [];

  constructor(private readonly contextFor: (service: string) => ServiceContext) {}

  add(key: string, service: Service): void {
    let made: { helpers: unknown } | undefined;
    const get = (): unknown => {
      made ??= { helpers: this.#makeHelpers(key, service) };
      return made.helpers;
    };
    Object.defineProperty(this.helpers, key, { get, enumerable: service.helpers !== undefined });
    this.#keys.push(key);
  }

  has(key: string): boolean {
    return this.#keys.includes(key);
  }

  /** Gives the key, if it is a service's or one of `others`. */
  check(given: unknown, others: readonly string[] = []): string {
    const keys = [...this.#keys, ...others];
    const key = Input.argument("the service's key", unwrapDeep(given)).string();
    if (keys.includes(key)) return key;
    throw new SuiteError(`there is no service "${key}"`, suggest(key, keys, "services"));
  }

  #makeHelpers(key: string, { helpers: make }: Service): unknown {
    if (!make) throw new SuiteError(`service "${key}" has no helpers`, `add a "helpers" function to it`);
    makingHelpers(key, make);
    const helpers = make(this.contextFor(key));
    if (helpers instanceof Promise) {
      throw new SuiteError(
        `service "${key}": "helpers" is async`,
        `return an object of async functions instead`,
      );
    }
    return helpers;
  }
}
