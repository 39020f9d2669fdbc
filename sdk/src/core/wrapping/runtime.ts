/** The helpers that rewritten code calls. */

import { hideRewriting } from "../provenance/functions";
import { linkOf } from "../provenance/link";
import { plain } from "../provenance/unwrap";
import { HELPERS } from "../rewrite/helpers";
import { rewrite } from "../rewrite/modules";
import { noteWait } from "../timeline/late-checks";
import { handOver } from "./hand-over";
import { constructing } from "./invoke";
import { through } from "./through";

/** As true or as false as the plain value. A true one stays wrapped, since `a || b` may give it on. */
function tested(value: unknown): unknown {
  const link = linkOf(value);
  return link && !link.raw ? link.raw : value;
}

/** A wrapped object is true just as the plain one is, and so can keep its link. */
function stored(value: unknown): unknown {
  const link = linkOf(value);
  return link && link.raw !== Object(link.raw) ? link.raw : value;
}

/** For the `owner` of `owner.key ||= value`. */
function testedMembers(owner: Record<string | symbol, unknown> | null | undefined): unknown {
  if (owner === null || owner === undefined) return owner;
  const set = (_: object, key: string | symbol, value: unknown): boolean => {
    owner[key] = value;
    return true;
  };
  return new Proxy({}, { get: (_, key) => tested(owner[key]), set });
}

/** For the argument of `eval`. */
function script(given: unknown): unknown {
  const code = plain(given);
  return typeof code === "string" ? rewrite(code, "jsx", null) : code;
}

/** For the `value` of `value.should`, which is a package's getter once `should` or chai has added it. */
function subject(value: unknown): unknown {
  return "should" in Object.prototype ? handOver(value) : value;
}

const helpers = {
  plain,
  tested,
  testedMembers,
  stored,
  subject,
  handOver,
  through,
  constructing,
  script,
  waiting: noteWait,
  // These do nothing. A function's text is searched for the first two.
  begin: (): void => {},
  result: (_site: string, value: unknown): unknown => value,
  same: (value: unknown): unknown => value,
};

export function installHelpers(): void {
  Object.defineProperty(globalThis, HELPERS, { value: helpers });
  hideRewriting();
}
