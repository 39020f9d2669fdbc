/** When a service is ready: by its `healthcheck`, and by what others wait for. */

import type { ReadyCheck } from "../../api/types/environment";
import type { Field } from "./field";
import type { ComposeModel } from "./model";
import type { Dependency, SelectedService } from "./select";

/** A ready check is tried many times a second, so the times only lengthen its limit. */
const HEALTHCHECK = { known: "test disable interval timeout retries start_period start_interval" };
const DEFAULT_LIMIT = 120;
/** What the runner gives each try. */
const TRY_LIMIT = 30;
const UNITS: Record<string, number> = {
  ns: 1e-9,
  us: 1e-6,
  µs: 1e-6,
  ms: 1e-3,
  s: 1,
  m: 60,
  h: 3600,
  d: 86400,
};
const PART = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h|d)/g;

function seconds(field: Field): number {
  if (!/^0?$/.test(field.text().replace(PART, ""))) field.expected("a duration such as 1m30s");
  return [...field.text().matchAll(PART)].reduce(
    (sum, [, count, unit = ""]) => sum + Number(count) * (UNITS[unit] ?? 0),
    0,
  );
}

function limit(check: Field): { timeoutSecs?: number } {
  const retries = Number(check.get("retries").word() ?? 3);
  if (!Number.isInteger(retries)) check.get("retries").expected("a whole number");
  const total =
    (check.get("start_period").optional(seconds) ?? 0) +
    retries * (check.get("interval").optional(seconds) ?? 30);
  return total > DEFAULT_LIMIT ? { timeoutSecs: Math.min(total, 86400) } : {};
}

/** Undefined leaves it to the image's HEALTHCHECK, and then to the ports. */
export function readReadyCheck(
  { key, field }: SelectedService,
  { gaps }: ComposeModel,
  awaited: Dependency["condition"][],
  ports: readonly number[],
): ReadyCheck | undefined {
  const check = field.get("healthcheck");
  gaps.check(key, "healthcheck.", check, HEALTHCHECK);
  if (awaited.includes("service_completed_successfully")) return { type: "exit", ...limit(check) };
  const test = check.get("test");
  const [kind, ...words] = typeof test.value === "string" ? ["CMD-SHELL", test.value] : test.texts();
  const [port] = ports;
  if (check.get("disable").flag() || kind === "NONE") {
    return port === undefined ? { type: "exec", command: ["true"] } : { type: "tcp", port };
  }
  if ((check.get("timeout").optional(seconds) ?? 0) > TRY_LIMIT) gaps.warn(key, "healthcheck.timeout");
  if (kind === undefined) {
    // A later port is often one that nothing listens on, such as a debugger's.
    const isFirstEnough = ports.length > 1 && !awaited.includes("service_healthy");
    if (isFirstEnough && port !== undefined) return { type: "tcp", port, ...limit(check) };
    for (const time of limit(check).timeoutSecs ? ["start_period", "retries", "interval"] : []) {
      check.get(time).optional(() => gaps.warn(key, `healthcheck.${time}`));
    }
    return undefined;
  }
  if (!["CMD", "CMD-SHELL"].includes(kind) || words.length === 0) {
    test.fail("is no check", `write ["CMD", "program", ...], ["CMD-SHELL", "command"] or ["NONE"]`);
  }
  return { type: "exec", command: kind === "CMD" ? words : ["/bin/sh", "-c", ...words], ...limit(check) };
}
