/** Stands in for the SDK, so that Playwright Test runs a suite's own files. It only collects. */

export { expect } from "@playwright/test";

type Body = (ctx: object) => Promise<unknown>;

export interface Step {
  name: string;
  parent: Step | undefined;
  body: Body;
}

export const suite: { steps: Step[]; setup?: Step } = { steps: [] };

export function defineEnvironment({ setup }: { setup?: Body }): object {
  if (setup) suite.setup = { name: "setup", parent: undefined, body: setup };
  return {
    test(name: string, ...rest: [Body] | [{ dependsOn: Step }, Body]): Step {
      const [parent, body] = rest.length === 1 ? [undefined, rest[0]] : [rest[0].dependsOn, rest[1]];
      const step = { name, parent, body };
      suite.steps.push(step);
      return step;
    },
    project: () => undefined,
  };
}

/** `servers.ts` starts the real one. */
export function postgres(): object {
  return { url: () => "" };
}
