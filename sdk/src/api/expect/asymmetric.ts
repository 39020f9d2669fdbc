/** `expect.any(...)` and its kin. */

import { isObject } from "../../core/objects";
import { unwrapDeep } from "../../core/provenance/unwrap";
import { formatInline } from "../../core/timeline/format";
import type { AsymmetricMatchers, InvertibleMatchers } from "../types/expect";
import { AsymmetricMatcher, equals, keys } from "./equality";
import { isClose, matchesText } from "./matchers";

const PRIMITIVES = new Map<unknown, string>([
  [String, "string"],
  [Number, "number"],
  [Boolean, "boolean"],
  [BigInt, "bigint"],
  [Symbol, "symbol"],
  [Function, "function"],
]);

function invertible(negated: boolean): InvertibleMatchers {
  function define<Sample>(
    name: string,
    kind: string,
    accepts: (sample: unknown) => sample is Sample,
    matches: (actual: unknown, sample: Sample, ...rest: number[]) => boolean,
  ): (sample: unknown, ...rest: number[]) => AsymmetricMatcher {
    return (given, ...rest) => {
      const sample = unwrapDeep(given);
      if (!accepts(sample))
        throw new TypeError(`expect.${name} takes ${kind}, but got ${formatInline(sample)}`);
      const description = `${negated ? "not." : ""}${name}(${formatInline(sample)})`;
      return new AsymmetricMatcher(description, (actual) => matches(actual, sample, ...rest) !== negated);
    };
  }
  return {
    objectContaining: define("objectContaining", "an object", isObject, (actual, sample) => {
      return (
        isObject(actual) && keys(sample).every((key) => key in actual && equals(actual[key], sample[key]))
      );
    }),
    arrayContaining: define("arrayContaining", "an array", Array.isArray, (actual, sample) => {
      return Array.isArray(actual) && sample.every((wanted) => actual.some((item) => equals(item, wanted)));
    }),
    stringContaining: define(
      "stringContaining",
      "a string",
      (sample) => typeof sample === "string",
      (actual, sample) => typeof actual === "string" && actual.includes(sample),
    ),
    stringMatching: define(
      "stringMatching",
      "a string or a regular expression",
      (sample) => typeof sample === "string" || sample instanceof RegExp,
      (actual, sample) => typeof actual === "string" && matchesText(actual, new RegExp(sample)),
    ),
    closeTo: define(
      "closeTo",
      "a number",
      (sample) => typeof sample === "number",
      (actual, sample, digits = 2) => typeof actual === "number" && isClose(actual, sample, digits),
    ),
  };
}

export const asymmetricMatchers: AsymmetricMatchers = {
  ...invertible(false),
  not: invertible(true),
  anything: () => new AsymmetricMatcher("anything()", (actual) => actual !== null && actual !== undefined),
  any(type) {
    if (typeof type !== "function") throw new TypeError("expect.any takes a class, such as String");
    return new AsymmetricMatcher(`any(${type.name})`, (actual) => {
      if ((type as unknown) === Object) return isObject(actual);
      return typeof actual === PRIMITIVES.get(type) || actual instanceof type;
    });
  },
};
