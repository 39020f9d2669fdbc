/** Which services run, and what each waits for. */

import type { Input } from "../../core/source/input";
import { suggest } from "../../core/source/problem";
import type { Field } from "./field";
import type { ComposeModel } from "./model";

const CONDITIONS = ["service_started", "service_healthy", "service_completed_successfully"] as const;

export interface Dependency {
  key: string;
  condition: (typeof CONDITIONS)[number];
}

export interface SelectedService {
  key: string;
  field: Field;
  needs: Dependency[];
}

export function selectServices({ top, variables, gaps }: ComposeModel, options: Input): SelectedService[] {
  const all = top.get("services").entries();
  if (all.length === 0) top.fail("has no services", `put them under "services"`);
  const keys = all.map(([key]) => key);
  const profilesOf = (field: Field): string[] => field.get("profiles").texts();
  const offered = [...new Set(all.flatMap(([, field]) => profilesOf(field))), "*"];
  const asked = options.get("profiles").optional((list) => list.list((name) => name.oneOf(offered)));
  const profiles =
    asked ??
    variables
      .lookup("COMPOSE_PROFILES")
      ?.split(",")
      .map((name) => name.trim()) ??
    [];
  const without = options.get("without").list((key) => key.oneOf(keys));
  for (const [key, override] of options.get("overrides").optional((given) => given.entries()) ?? []) {
    if (!keys.includes(key)) override.fail("is no service of the file", suggest(key, keys, "services"));
  }

  const active = all.filter(([key, field]) => {
    const own = profilesOf(field);
    const isOn = own.length === 0 || profiles.includes("*") || own.some((name) => profiles.includes(name));
    const copies = field.get("scale").word() ?? field.get("deploy").get("replicas").word();
    if (copies === "0") without.push(key);
    return isOn && !without.includes(key);
  });
  if (active.length === 0) top.fail("has no service that is turned on", `name some with profiles: ["*"]`);

  const need = (key: string, field: Field): Dependency[] => {
    const condition = field.get("condition").word() ?? "service_started";
    const known = CONDITIONS.find((name) => name === condition);
    if (!known)
      return field.get("condition").fail("is no condition", suggest(condition, CONDITIONS, "conditions"));
    if (active.some(([other]) => other === key)) return [{ key, condition: known }];
    if (without.includes(key) || !field.get("required").flag(true)) return [];
    if (!keys.includes(key)) field.fail("is no service", suggest(key, keys, "services"));
    const [profile] = profilesOf(top.get("services").get(key));
    return field.fail("is in a profile that is off", `give fromCompose profiles: ["${profile}"]`);
  };
  return active.map(([key, field]) => {
    const links = field
      .get("links")
      .items()
      .map((link) => [link.text().replace(/:.*/, ""), link] as const);
    const dependencies = field.get("depends_on").entries();
    // Nothing is updated while a test runs, so `restart` has nothing to act on.
    for (const [, entry] of dependencies)
      gaps.check(key, "depends_on.", entry, { known: "condition required restart" });
    return { key, field, needs: [...dependencies, ...links].flatMap(([other, entry]) => need(other, entry)) };
  });
}
