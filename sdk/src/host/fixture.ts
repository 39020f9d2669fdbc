/** The value of the `forkspec` fixture. */

import { fromTagged, toTagged } from "../core/tagged-json";
import type { Api } from "./api";
import type { Forkspec } from "./types";

/** `saved` hears of each snapshot that the test takes. */
export function makeFixture(api: Api, saved: (snapshot: number) => void): Forkspec {
  const remote = <T>(...path: string[]): T => {
    const call = async (...args: unknown[]): Promise<unknown> =>
      fromTagged(await api.ask("call", { path, args: args.map(toTagged) }));
    // With a `then`, it would be taken for a promise.
    const isHelper = (name: string | symbol): name is string => typeof name === "string" && name !== "then";
    return new Proxy(call, { get: (_, name) => (isHelper(name) ? remote(...path, name) : undefined) }) as T;
  };
  return {
    sql: remote("sql"),
    exec: remote("exec"),
    logs: remote("logs"),
    svc: remote("svc"),
    fakes: remote("fakes"),
    stopService: remote("stopService"),
    restartService: remote("restartService"),
    network: remote("network"),
    clock: remote("clock"),
    async snapshot() {
      const { snapshot } = await api.ask("snapshot");
      saved(snapshot);
      return { restore: async () => void (await api.ask("fork", { from: snapshot })) };
    },
  };
}
