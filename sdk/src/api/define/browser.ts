/** The options of a browser session, and the environment's defaults for them. */

import type { Input } from "../../core/source/input";
import { BROWSER_OPTIONS } from "../types/browser";

/** `own` are the fields that this place takes besides a session's. */
export function checkBrowserOptions(input: Input, own: readonly string[] = []): Input {
  input.fields([...BROWSER_OPTIONS, ...own]);
  input.get("timeout").optional((field) => field.milliseconds());
  return input;
}

export function checkBrowserDefaults(input: Input): void {
  const attribute = checkBrowserOptions(input, ["testIdAttribute"]).get("testIdAttribute");
  if (attribute.value !== undefined && !/^[\w:.-]+(, ?[\w:.-]+)*$/.test(attribute.string()))
    attribute.expected("the name of an attribute", `write it like "data-qa"`);
}
