/** A service's `develop.watch`. It shapes only a provisional answer, so a rule that can't apply is left out. */

import { WATCH_ACTIONS } from "../../api/define/lifecycle";
import type { Hook, WatchRule } from "../../api/types/lifecycle";
import type { Field } from "./field";
import type { ComposeModel } from "./model";
import type { SelectedService } from "./select";
import { inProject } from "./text";

const RULE = { known: "path action target ignore include exec initial_sync" };

export function readWatch(
  { key, field }: SelectedService,
  { gaps }: ComposeModel,
  readHook: (hook: Field) => Hook,
): WatchRule[] {
  if (gaps.isIgnored(key, "develop")) return [];
  return field
    .at("develop.watch")
    .items()
    .flatMap((rule) => {
      gaps.check(key, "develop.watch.", rule, RULE);
      const action =
        WATCH_ACTIONS.find((known) => known === rule.get("action").word()) ??
        rule.get("action").expected(`one of ${WATCH_ACTIONS.join(", ")}`);
      const path = inProject(rule.get("path").origin.folder, rule.get("path").text());
      const target = action.startsWith("sync") ? (rule.get("target").word() ?? "") : undefined;
      if (path === null || target?.startsWith("/") === false) return [];
      const patterns = (name: string): string[] =>
        rule
          .get(name)
          .oneOrMore()
          .map((item) => item.text());
      const exec = action === "sync+exec" ? readHook(rule.get("exec")) : undefined;
      return [
        { path: path || ".", action, target, include: patterns("include"), ignore: patterns("ignore"), exec },
      ];
    });
}
