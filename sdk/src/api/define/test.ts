/** A test as the suite defined it. */

import { callerFrames, frameLocation, projectPath } from "../../core/source/frames";
import { describeValue, Input } from "../../core/source/input";
import { SuiteError } from "../../core/source/problem";
import type { Location, TestDefinition } from "../../core/wire";
import type { TestContext } from "../types/context";

const OPTIONS = ["dependsOn", "timeout", "retries", "skip", "only", "fails", "always", "tags"];
const ALIASES = { parent: "dependsOn", after: "dependsOn", retry: "retries", failing: "fails" };

type Settings = Pick<TestDefinition, "timeoutMs" | "retries" | "skip" | "only" | "fails" | "always" | "tags">;

export class DefinedTest {
  readonly name: string;
  readonly location: Location | null;
  readonly parent: DefinedTest | null;
  readonly settings: Settings;
  readonly body: (ctx: TestContext<unknown, unknown>) => unknown;
  /** The module whose top level led here, when the stack shows it. */
  readonly module: string | null;

  /** `args` are those of `env.test`. */
  constructor(
    readonly group: readonly string[],
    args: readonly unknown[],
  ) {
    const frames = callerFrames();
    const outermost = frames.at(-1);
    this.location = frameLocation(frames[0]);
    this.module = outermost && outermost.name === undefined ? projectPath(outermost.path) : null;

    const input = (owner: string, value: unknown): Input => Input.argument(owner, value, () => this.location);
    this.name = input("a test's name", args[0]).string();
    const owner = `test "${this.name}"`;
    const body = args.at(-1);
    if (
      typeof body !== "function" ||
      args.length > 3 ||
      (args.length === 3 && typeof args[1] === "function")
    ) {
      const help = "write env.test(name, body) or env.test(name, options, body)";
      throw new SuiteError(`${owner} must have its body as the last argument`, help, this.location);
    }
    if (/Generator/.test(body.constructor.name)) {
      throw new SuiteError(
        `${owner} has a generator as its body, which would never run`,
        "remove the *",
        this.location,
      );
    }
    this.body = body as DefinedTest["body"];

    const given = args.length === 3 ? args[1] : {};
    if (given instanceof DefinedTest || typeof given !== "object" || given === null || Array.isArray(given)) {
      const kind = given instanceof DefinedTest ? "a test" : describeValue(given);
      const help = "write them like { dependsOn: parent }";
      throw new SuiteError(`${owner}: the options must be an object, but are ${kind}`, help, this.location);
    }
    const options = input(owner, given).fields(OPTIONS, ALIASES);
    this.parent = "dependsOn" in given ? readParent(options.get("dependsOn")) : null;
    this.settings = {
      timeoutMs: options.get("timeout").optional((timeout) => timeout.milliseconds()),
      retries: options.get("retries").optional((retries) => retries.integer(0, 1000)),
      skip: options.get("skip").flag(),
      only: options.get("only").flag(),
      fails: options.get("fails").flag(),
      always: options.get("always").flag(),
      tags: options.get("tags").list((tag) => tag.string()),
    };
  }

  /** Nearest first. */
  get ancestors(): DefinedTest[] {
    return this.parent ? [this.parent, ...this.parent.ancestors] : [];
  }
}

function readParent(parent: Input): DefinedTest {
  if (parent.value instanceof DefinedTest) {
    if (!parent.value.settings.fails) return parent.value;
    parent.fail(
      `is "${parent.value.name}", which is marked \`fails\`, so this test could never run`,
      "depend on a test that passes",
    );
  }
  if (parent.value === undefined) {
    parent.fail(
      "is undefined",
      "define the parent first; if two test modules import each other, move the parent to a third",
    );
  }
  const help = Array.isArray(parent.value)
    ? "a test has one parent: chain the others"
    : "give the value that env.test returned for the parent";
  return parent.expected("a test", help);
}
