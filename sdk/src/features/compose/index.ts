/** `fromCompose()`: the services of a compose file. */

import { readService as checkService, serviceLocations } from "../../api/define/service";
import type { Service } from "../../api/types/environment";
import { callerLocation } from "../../core/source/frames";
import { Input } from "../../core/source/input";
import type { PostgresHelpers } from "../components/postgres";
import type { RedisHelpers } from "../components/redis-helpers";
import { refuseSecretVariables, withholdSecrets } from "./build-secrets";
import { Gaps } from "./gaps";
import { readModel } from "./model";
import { readConnections } from "./network";
import { fillersFirst } from "./order";
import { selectServices } from "./select";
import { readService } from "./service";
import { inProject, kindOf } from "./text";

/** Types can't tell which image a key has, so each key offers the helpers of all. MySQL's are as Postgres's. */
export type ComposeHelpers = PostgresHelpers & RedisHelpers;

export interface ComposeOptions<Own = unknown> {
  /** Fields by service. `env`, `files`, `hostnames` and `dependsOn` add to the file's; others replace them. */
  overrides?: { [Key in keyof Own]: Partial<Service<Own[Key]>> };
  /** The profiles to turn on. `"*"` is all. Default: those in `COMPOSE_PROFILES`. */
  profiles?: readonly string[];
  /** Services to leave out. Nothing waits for them. */
  without?: readonly string[];
  /** Keys that go without effect, as `"devices"` or `"web.devices"`, and variables that may be unset. */
  ignore?: readonly string[];
  /** Where variables come from. Default: the `.env` beside the first file, if there is one. */
  envFile?: string | readonly string[];
}

export type ComposeServices<Own = unknown> = Record<string, Service<ComposeHelpers>> & {
  [Key in keyof Own]: Service<unknown extends Own[Key] ? ComposeHelpers : Own[Key]>;
};

const TOP = { known: "name version services networks volumes secrets configs models include" };
const NO_IMAGE = { type: "registry", reference: "none" };

function readFiles(input: Input): string[] {
  const read = (name: Input): string => {
    const path =
      inProject(".", name.string()) ?? name.fail("is outside the project", "give a file of the project");
    if (kindOf(path) === "file") return path;
    return name.fail(`names ${path}, which is not a file`, "give a path from the project's root");
  };
  return Array.isArray(input.value) ? input.list(read) : [read(input)];
}

/** Later files override earlier ones, as with several `-f`. */
export function fromCompose<Own>(
  file: string | readonly string[],
  options: ComposeOptions<Own> = {},
): ComposeServices<Own> {
  const place = callerLocation();
  const call = Input.argument("fromCompose()", file, () => place);
  const input = Input.argument("fromCompose()", options, () => place);
  input.fields(["overrides", "profiles", "without", "ignore", "envFile"]);
  const [first = call.fail("names no file", "give one"), ...later] = readFiles(call);
  const gaps = new Gaps(
    call,
    input.get("ignore").list((key) => key.string()),
  );
  const model = readModel([first, ...later], input.get("envFile").optional(readFiles), gaps);
  gaps.check(null, "", model.top, TOP);

  const selected = selectServices(model, input);
  const connections = readConnections(selected, model);
  const services = selected.map((one): [string, Service] => {
    const given = input.get("overrides").optional((overrides) => new Map(overrides.entries()).get(one.key));
    const override: Partial<Service> =
      given?.optional((fields) => fields.entries() && (fields.value as object)) ?? {};
    checkService(
      one.key,
      Input.argument("", { image: NO_IMAGE, ...override }, () => given?.location ?? place),
    );
    const connection = connections.get(one.key);
    const hostnames = [...new Set([...(connection?.hostnames ?? []), ...(override.hostnames ?? [])])];
    const service = { ...connection, ...readService(one, selected, model, override), hostnames };
    serviceLocations.set(service, one.field.origin.location);
    return [one.key, service];
  });
  for (const [key, service] of services) refuseSecretVariables(key, service, model);
  withholdSecrets(
    services.map(([, service]) => service),
    model,
  );
  gaps.report(first);
  return Object.fromEntries(fillersFirst(new Map(services))) as ComposeServices<Own>;
}
