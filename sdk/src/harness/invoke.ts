/** What a test on the host may do in its fork: `call` in docs/api.md. */

import type { Context } from "../api/types/context";
import { unwrapDeep } from "../core/provenance/unwrap";
import { SuiteError, suggest } from "../core/source/problem";
import { fromTagged, toTagged } from "../core/tagged-json";
import type { JsonValue } from "../core/wire";

type Members = Record<string, unknown>;

/** None of these reads the host's files or builds an image, which the runner would do as root. */
const OFFERED = ["clock", "exec", "fakes", "logs", "network", "restartService", "sql", "stopService", "svc"];

/** A path that leads to no function gives the value there. */
export async function invoke(ctx: Context<Members>, given: string[], args: JsonValue[]): Promise<JsonValue> {
  const path = given.join() === "sql" ? ["svc", onlyDatabase(ctx.svc), "sql"] : given;
  let [holder, value]: unknown[] = [undefined, ctx];
  for (const [depth, name] of path.entries()) {
    const isOffered =
      depth === 0
        ? OFFERED.includes(name)
        : !(name in Function.prototype && typeof value === "function") && !(name in Object.prototype);
    [holder, value] = [value, isOffered ? (value as Members | null)?.[name] : undefined];
    if (value !== undefined) continue;
    const known = depth === 0 ? OFFERED : Object.keys(holder ?? {});
    throw new SuiteError(
      `there is no ${path.slice(0, depth + 1).join(".")}`,
      suggest(name, known, "names"),
      null,
    );
  }
  if (typeof value !== "function" && (args.length > 0 || path.length === 0)) {
    throw new SuiteError(`${path.join(".") || "an empty path"} is not a function`, "name a helper", null);
  }
  const result = typeof value === "function" ? Reflect.apply(value, holder, args.map(fromTagged)) : value;
  return toTagged(unwrapDeep(await result));
}

function onlyDatabase(services: Members): string {
  const [only, ...others] = Object.keys(services).filter((key) => "sql" in Object(services[key]));
  if (only !== undefined && others.length === 0) return only;
  throw only === undefined
    ? new SuiteError(
        "sql: the environment has no Postgres or MySQL",
        "if you build its image yourself, give that service the `helpers` of postgres() or mysql()",
        null,
      )
    : new SuiteError(
        `sql: ${[only, ...others].join(" and ")} are databases`,
        `name one, as in svc.${only}.sql`,
        null,
      );
}
