/** Turns one service of a compose file into one of ours. */

import type { Service } from "../../api/types/environment";
import { CONTAINER_KEYS, readContainer } from "./container";
import { recognise } from "./databases";
import { parseDotenv } from "./dotenv";
import { defined, readImage, readVariables } from "./image";
import { type ComposeModel, isThere } from "./model";
import { readSecrets, readVolumes } from "./mounts";
import { readPorts } from "./ports";
import { readStart } from "./ready";
import type { SelectedService } from "./select";
import { readText } from "./text";
import { commandWords } from "./words";

/** Without one of these, a service would be another service. */
const REFUSED = "models pre_start provider use_api_socket".split(" ");

const KEYS = {
  known: `build command configs container_name depends_on entrypoint env_file environment expose extends
    healthcheck hostname image links network_mode networks ports post_start pre_stop profiles restart scale secrets tmpfs user
    volumes working_dir deploy annotations attach develop label_file labels platform pull_policy pull_refresh_after
    dns dns_opt dns_search external_links extra_hosts mac_address ${CONTAINER_KEYS} ${REFUSED.join(" ")}`,
};
const DEPLOY = {
  known: `replicas labels resources restart_policy
    endpoint_mode mode placement rollback_config update_config`,
};

function checkKeys({ key, field }: SelectedService, { gaps }: ComposeModel): void {
  gaps.check(key, "", field, KEYS);
  gaps.check(key, "deploy.", field.get("deploy"), DEPLOY);
  for (const name of REFUSED) field.get(name).optional((given) => gaps.refuse(key, name, given));
}

function readEnv(
  { key, field }: SelectedService,
  model: ComposeModel,
  override: Service["env"],
): Record<string, string> {
  const own = readVariables(field.get("environment"), model);
  const [given, found] = [new Map(own), new Map<string, string>()];
  const lookup = (name: string): string | undefined => model.variables.lookup(name) ?? given.get(name);
  for (const entry of field.get("env_file").items()) {
    model.gaps.check(key, "env_file.", entry, { known: "path required format" });
    if (!entry.get("required").flag(true) && !isThere(entry.get("path").path(), model.gaps)) continue;
    const [file, format] = [entry.get("path").file(), entry.get("format").word()];
    if (format !== undefined && format !== "raw") entry.get("format").expected(`"raw"`);
    parseDotenv(readText(file), file, { ...model.variables, lookup }, found, format === "raw");
    model.variableFiles.add(file);
  }
  return defined([...found, ...own, ...Object.entries(override ?? {})], model);
}

/** A field that `override` gives is not read from the file, so it can stand in for one that is refused. */
export function readService(
  selected: SelectedService,
  all: SelectedService[],
  model: ComposeModel,
  override: Partial<Service>,
): Service {
  const { field, needs } = selected;
  checkKeys(selected, model);
  const secrets = readSecrets(selected, model);
  const volumes = [...(override.volumes ?? readVolumes(selected, model)), ...secrets.volumes];
  const settings = {
    entrypoint: override.entrypoint ?? field.get("entrypoint").optional(commandWords),
    command: override.command ?? field.get("command").optional(commandWords),
    env: readEnv(selected, model, override.env),
    // A volume inside another is mounted after it.
    volumes: volumes.sort((a, b) => String(a.target).split("/").length - String(b.target).split("/").length),
    files: [...secrets.files, ...(override.files ?? [])],
  };
  // Docker takes an empty command for none at all, and runs the image's.
  if (override.command === undefined && settings.command?.length === 0) settings.command = undefined;
  const database = recognise(field.get("image").word() ?? "", settings);
  const ports = override.ports ?? [
    ...new Set([...(database ? [database.port] : []), ...readPorts(selected, model)]),
  ];
  return {
    ...readContainer(selected, all, model),
    ...override,
    ...settings,
    image: override.image ?? readImage(selected, model),
    ports,
    dependsOn: [...new Set([...needs.map((need) => need.key), ...(override.dependsOn ?? [])])],
    ...readStart(selected, all, model, override),
    user: override.user ?? field.get("user").word(),
    workdir: override.workdir ?? field.get("working_dir").word(),
    helpers: override.helpers ?? database?.helpers,
  };
}
