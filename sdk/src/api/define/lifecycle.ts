/** Checks a service's `lifecycle`. */

import type { Input } from "../../core/source/input";
import type * as wire from "../../core/wire";

const FIELDS = [
  "optionalPorts",
  "mayFinish",
  "looseDependencies",
  "restart",
  "maxRestarts",
  "healthTimes",
  "postStart",
  "preStop",
  "watch",
];
export const WATCH_ACTIONS = ["rebuild", "restart", "sync", "sync+restart", "sync+exec"] as const;
const count = (field: Input): number => field.integer(0, 1e9);

export function readLifecycle(lifecycle: Input): wire.Lifecycle {
  lifecycle.optional((given) => given.fields(FIELDS));
  const most = lifecycle.get("maxRestarts").optional(count);
  const watch = lifecycle.get("watch").list(readWatchRule);
  return {
    optionalPorts: lifecycle.get("optionalPorts").flag(),
    mayFinish: lifecycle.get("mayFinish").flag(),
    looseDependencies: lifecycle.get("looseDependencies").list((key) => key.string()),
    restart: lifecycle
      .get("restart")
      .optional((policy) => ({ always: policy.oneOf(["on-failure", "always"]) === "always", most })),
    healthTimes: lifecycle.get("healthTimes").optional(readTimes),
    postStart: lifecycle.get("postStart").list(readHook),
    preStop: lifecycle.get("preStop").list(readHook),
    ...(watch.length > 0 && { watch }),
  };
}

function readWatchRule(rule: Input): wire.WatchRule {
  rule.fields(["path", "action", "target", "include", "ignore", "exec"]);
  const action = rule.get("action").oneOf(WATCH_ACTIONS);
  const patterns = (name: string): string[] => rule.get(name).list((pattern) => pattern.string());
  return {
    path: rule.get("path").string(),
    action,
    target: action.startsWith("sync") ? rule.get("target").absolutePath() : null,
    include: patterns("include"),
    ignore: patterns("ignore"),
    exec: action === "sync+exec" ? readHook(rule.get("exec")) : null,
  };
}

function readTimes(times: Input): wire.HealthTimes {
  times.fields(["intervalSecs", "timeoutSecs", "startPeriodSecs", "startIntervalSecs", "retries"]);
  const time = (name: string): number | null =>
    times.get(name).optional((field) => Math.ceil(field.seconds() * 1000));
  return {
    intervalMs: time("intervalSecs"),
    timeoutMs: time("timeoutSecs"),
    startPeriodMs: time("startPeriodSecs"),
    startIntervalMs: time("startIntervalSecs"),
    retries: times.get("retries").optional(count),
  };
}

function readHook(hook: Input): wire.Hook {
  hook.fields(["command", "env", "user", "workdir"]);
  return {
    command: hook.get("command").nonEmptyCommand(),
    env: hook.get("env").variables(),
    user: hook.get("user").optional((user) => user.string()),
    workdir: hook.get("workdir").optional((workdir) => workdir.absolutePath()),
  };
}
