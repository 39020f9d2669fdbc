/** How a service starts: its `healthcheck`, its restarts and hooks, and what others wait for. */

import type { ReadyCheck, Service } from "../../api/types/environment";
import type { Hook, Lifecycle } from "../../api/types/lifecycle";
import { seconds } from "./duration";
import type { Field } from "./field";
import { defined, readVariables } from "./image";
import { variables } from "./merge";
import type { ComposeModel } from "./model";
import type { SelectedService } from "./select";
import { readWatch } from "./watch";
import { commandWords } from "./words";

const HEALTHCHECK = { known: "test disable interval timeout retries start_period start_interval" };
/** The boot has a pace of its own for restarts. */
const RESTART_POLICY = { known: "condition max_attempts delay window" };
const HOOK = { known: "command user working_dir environment privileged" };

function count(field: Field): number {
  return /^\d{1,9}$/.test(field.text()) ? Number(field.text()) : field.expected("a whole number");
}

/** Undefined leaves it to the image's HEALTHCHECK, and then to the ports. */
function readCheck(check: Field): ReadyCheck | undefined {
  const test = check.get("test");
  const [kind, ...words] = typeof test.value === "string" ? ["CMD-SHELL", test.value] : test.texts();
  if (check.get("disable").flag() || kind === "NONE") return { type: "ports" };
  if (kind === undefined) return undefined;
  if (!["CMD", "CMD-SHELL"].includes(kind) || words.length === 0) {
    test.fail("is no check", `write ["CMD", "program", ...], ["CMD-SHELL", "command"] or ["NONE"]`);
  }
  return { type: "exec", command: kind === "CMD" ? words : ["/bin/sh", "-c", ...words] };
}

/** To Docker, 0 means that a time is left out. */
function readTimes(check: Field): Lifecycle["healthTimes"] {
  const time = (name: string): number | undefined => check.get(name).optional(seconds) || undefined;
  return {
    intervalSecs: time("interval"),
    timeoutSecs: time("timeout"),
    startPeriodSecs: time("start_period"),
    startIntervalSecs: time("start_interval"),
    retries: check.get("retries").optional(count) || undefined,
  };
}

function readRestart({ key, field }: SelectedService, { gaps }: ComposeModel): Lifecycle {
  const [policy, given] = [field.get("deploy").get("restart_policy"), field.get("restart")];
  if (policy.value !== null && !gaps.isIgnored(key, "deploy.restart_policy")) {
    gaps.check(key, "deploy.restart_policy.", policy, RESTART_POLICY);
    const condition = policy.get("condition").word() ?? "any";
    if (condition === "none") return {};
    if (!/^(any|on-failure)$/.test(condition)) policy.get("condition").expected("none, on-failure or any");
    const maxRestarts = policy.get("max_attempts").optional(count) || undefined;
    return { restart: condition === "any" ? "always" : "on-failure", maxRestarts };
  }
  const text = given.word() ?? "no";
  if (/^(no|false)$/.test(text) || gaps.isIgnored(key, "restart")) return {};
  if (/^(always|unless-stopped)$/.test(text)) return { restart: "always" };
  const [, most] =
    /^on-failure(?::(\d{1,9}))?$/.exec(text) ?? given.expected(`"no", always, unless-stopped or on-failure`);
  return { restart: "on-failure", maxRestarts: Number(most) || undefined };
}

function readHook(key: string, name: string, hook: Field, model: ComposeModel): Hook {
  model.gaps.check(key, `${name}.`, hook, HOOK);
  if (hook.get("privileged").flag()) model.gaps.refuse(key, `${name}.privileged`, hook.get("privileged"));
  return {
    command: hook.get("command").optional(commandWords) ?? hook.get("command").expected("a command"),
    env: defined(readVariables(variables(hook.get("environment")), model), model),
    user: hook.get("user").word(),
    workdir: hook.get("working_dir").word(),
  };
}

function readHooks({ key, field }: SelectedService, name: string, model: ComposeModel): Hook[] {
  const hooks = model.gaps.isIgnored(key, name) ? [] : field.get(name).items();
  return hooks.map((hook) => readHook(key, name, hook, model));
}

export function readStart(
  selected: SelectedService,
  all: SelectedService[],
  model: ComposeModel,
  override: Partial<Service>,
): Pick<Service, "readyCheck" | "lifecycle"> {
  const { key, field, needs } = selected;
  const check = field.get("healthcheck");
  model.gaps.check(key, "healthcheck.", check, HEALTHCHECK);
  const isAwaited = (condition: string): boolean =>
    all.some((other) => other.needs.some((need) => need.key === key && need.condition === condition));
  const readyCheck =
    override.readyCheck ??
    (isAwaited("service_completed_successfully") ? { type: "exit" } : readCheck(check));
  const isStrict = (other: string): boolean =>
    override.dependsOn?.includes(other) ||
    needs.some((need) => need.key === other && need.condition !== "service_started");
  const isServer = isAwaited("service_healthy") || field.get("ports").items().length > 0;
  const lifecycle: Lifecycle = {
    optionalPorts: override.ports === undefined,
    mayFinish: !isServer && override.ports === undefined && override.readyCheck === undefined,
    looseDependencies: [...new Set(needs.map((need) => need.key))].filter((other) => !isStrict(other)),
    healthTimes: override.readyCheck === undefined && check.value !== null ? readTimes(check) : undefined,
    ...readRestart(selected, model),
    postStart: readHooks(selected, "post_start", model),
    preStop: readHooks(selected, "pre_stop", model),
    watch: readWatch(selected, model, (hook) => readHook(key, "develop.watch.exec", hook, model)),
  };
  return { readyCheck, lifecycle: { ...lifecycle, ...override.lifecycle } };
}
