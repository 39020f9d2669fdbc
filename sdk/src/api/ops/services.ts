/** The services of one fork: those of the environment, and those that tests have started. */

import { once } from "../../core/objects";
import { unwrapDeep } from "../../core/provenance/unwrap";
import { Input } from "../../core/source/input";
import { SuiteError, suggest } from "../../core/source/problem";
import { noteRunning } from "../define/setups";
import type { ServiceContext } from "../types/context";
import type { Service } from "../types/environment";
import { recordHelpers } from "./own-helpers";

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

  constructor(readonly contextFor: (service: string) => ServiceContext) {}

  add(key: string, service: Service): void {
    const get = once(() => this.#makeHelpers(key, service));
    Object.defineProperty(this.helpers, key, { get, enumerable: service.helpers !== undefined });
  }

  has(key: string): boolean {
    return Object.hasOwn(this.helpers, key);
  }

  /** Gives the key, if it is a service's or one of `others`. */
  check(given: unknown, others: readonly string[] = []): string {
    const keys = [...Object.getOwnPropertyNames(this.helpers), ...others];
    const key = Input.argument("the service's key", unwrapDeep(given)).string();
    if (keys.includes(key)) return key;
    throw new SuiteError(`there is no service "${key}"`, suggest(key, keys, "services"));
  }

  #makeHelpers(key: string, { helpers: make }: Service): unknown {
    if (!make) throw new SuiteError(`service "${key}" has no helpers`, `add a "helpers" function to it`);
    noteRunning(`the \`helpers\` function of service "${key}"`, make);
    const helpers = make(this.contextFor(key));
    if (helpers instanceof Promise) {
      throw new SuiteError(
        `service "${key}": "helpers" is async`,
        `return an object of async functions instead`,
      );
    }
    return recordHelpers(key, helpers);
  }
}
