/** The retrying matchers, each as a question to Playwright's own engine for them. */

import { Input } from "../../core/source/input";

/** What `Frame._expect` takes. It is not public, which is one reason why Playwright is pinned. */
export interface Question {
  expression: string;
  expressionArg?: string;
  expectedText?: object[];
  expectedNumber?: number;
  expectedValue?: unknown;
  useInnerText?: boolean;
}

export type Options = Record<string, unknown>;

export interface RetryingMatcher {
  on: "Locator" | "Page";
  /** Continues "expected the locator to". */
  claim: string;
  /** How many arguments come before the options. */
  arity: number;
  /** The options that it takes besides `timeout`. */
  options: readonly string[];
  ask(args: Input[], options: Options): Question;
}

interface TextRules {
  matchSubstring?: boolean;
  normalizeWhiteSpace?: boolean;
}

function pattern(input: Input | undefined, options: Options, rules: TextRules = {}): object {
  const value = input?.value;
  const common = { ...rules, ignoreCase: options.ignoreCase };
  if (value instanceof RegExp) return { ...common, regexSource: value.source, regexFlags: value.flags };
  if (typeof value !== "string") input?.expected("a string or a regular expression");
  return { ...common, string: value };
}

/** `flag` is an option that asks for the opposite when it is false. */
function state(name: string, opposite?: string, flag: string = name): RetryingMatcher {
  return {
    on: "Locator",
    claim: `be ${name}`,
    arity: 0,
    options: opposite ? [flag] : [],
    ask: (_, options) => ({ expression: `to.be.${options[flag] === false ? opposite : name}` }),
  };
}

/** `list` is the expression for an array of texts, one for each element. */
function text(claim: string, expression: string, rules: TextRules = {}, list?: string): RetryingMatcher {
  return {
    on: "Locator",
    claim,
    arity: 1,
    options: expression === "to.have.text" ? ["ignoreCase", "useInnerText"] : ["ignoreCase"],
    ask([expected], options) {
      const useInnerText = options.useInnerText as boolean | undefined;
      const read = (item: Input | undefined): object => pattern(item, options, rules);
      if (!list || !Array.isArray(expected?.value))
        return { expression, useInnerText, expectedText: [read(expected)] };
      return { expression: list, useInnerText, expectedText: expected.list(read) };
    },
  };
}

function named(claim: string, expression: string): RetryingMatcher {
  return {
    on: "Locator",
    claim,
    arity: 2,
    options: ["ignoreCase"],
    ask: ([name, value], options) => ({
      expression,
      expressionArg: name?.string(),
      expectedText: [pattern(value, options)],
    }),
  };
}

const SPACED = { normalizeWhiteSpace: true };
const attribute = named("have the attribute", "to.have.attribute.value");

export const retryingMatchers = {
  toBeAttached: state("attached", "detached"),
  toBeDisabled: state("disabled"),
  toBeEditable: state("editable", "readonly"),
  toBeEmpty: state("empty"),
  toBeEnabled: state("enabled", "disabled"),
  toBeFocused: state("focused"),
  toBeHidden: state("hidden"),
  toBeVisible: state("visible", "hidden"),
  toBeChecked: {
    ...state("checked"),
    options: ["checked", "indeterminate"],
    ask: (_, { checked, indeterminate }) => ({
      expression: "to.be.checked",
      expectedValue: { checked, indeterminate },
    }),
  },
  toBeInViewport: {
    ...state("in the viewport"),
    options: ["ratio"],
    ask: (_, { ratio }) => ({ expression: "to.be.in.viewport", expectedNumber: ratio as number | undefined }),
  },
  toContainText: text(
    "contain the text",
    "to.have.text",
    { ...SPACED, matchSubstring: true },
    "to.contain.text.array",
  ),
  toHaveText: text("have the text", "to.have.text", SPACED, "to.have.text.array"),
  toHaveValue: text("have the value", "to.have.value"),
  toHaveValues: text("have the values", "to.have.values", {}, "to.have.values"),
  toHaveClass: text("have the class", "to.have.class", {}, "to.have.class.array"),
  toContainClass: text("contain the class", "to.contain.class", {}, "to.contain.class.array"),
  toHaveId: text("have the id", "to.have.id"),
  toHaveRole: text("have the role", "to.have.role"),
  toHaveAccessibleName: text("have the accessible name", "to.have.accessible.name", SPACED),
  toHaveAccessibleDescription: text("have the description", "to.have.accessible.description", SPACED),
  toHaveAccessibleErrorMessage: text("have the error message", "to.have.accessible.error.message", SPACED),
  toHaveCSS: named("have the style", "to.have.css"),
  toHaveAttribute: {
    ...attribute,
    ask: (args, options) =>
      args.length === 1
        ? { expression: "to.have.attribute", expressionArg: args[0]?.string() }
        : attribute.ask(args, options),
  },
  toHaveJSProperty: {
    ...named("have the property", ""),
    options: [],
    ask: ([name, value]) => ({
      expression: "to.have.property",
      expressionArg: name?.string(),
      expectedValue: value?.value,
    }),
  },
  toHaveCount: {
    on: "Locator",
    claim: "have the count",
    arity: 1,
    options: [],
    ask: ([count]) => ({
      expression: "to.have.count",
      expectedNumber: count?.integer(0, Number.MAX_SAFE_INTEGER, "a whole number, 0 or more"),
    }),
  },
  toHaveTitle: { ...text("have the title", "to.have.title", SPACED), on: "Page" },
  toHaveURL: { ...text("have the URL", "to.have.url"), on: "Page" },
} satisfies Record<string, RetryingMatcher>;

/** Splits what a matcher was given into its checked arguments and options. */
export function readArguments(name: string, matcher: RetryingMatcher, given: unknown[]): [Input[], Input] {
  // The value of an attribute may be left out, but an undefined one is a mistake.
  const early = name === "toHaveAttribute" && (given.length < 2 || given[1]?.constructor === Object);
  const count = early ? 1 : matcher.arity;
  const args = Array.from({ length: count }, (_, index) =>
    Input.argument(`the argument of ${name}`, given[index]),
  );
  const options = Input.argument(`the options of ${name}`, given[count] ?? {});
  return [args, options.fields(["timeout", ...matcher.options])];
}
