/** Decides by types whether a suspect is an op that is not awaited, and words the finding. */

import type TS from "typescript";
import { ts } from "./compiler";
import { Promises } from "./promises";
import { chain, type Suspect } from "./suspects";
import { Wrappers } from "./wrappers";

export interface Verdict {
  rule: "await";
  node: TS.Node;
  message: string;
  help: string;
}

export class Judge {
  readonly #checker: TS.TypeChecker;
  readonly #promises: Promises;

  constructor(checker: TS.TypeChecker) {
    this.#checker = checker;
    this.#promises = new Promises(checker, new Wrappers(checker));
  }

  verdict({ kind, value: node }: Suspect): Verdict | undefined {
    switch (kind) {
      case "condition": {
        // What may or may not be a promise is tested for presence.
        if (this.#checker.getTypeAtLocation(node).isUnion() || !this.#promises.isOp(node)) return undefined;
        const message = "an op that is not awaited is used as a condition: a promise is always truthy";
        return { rule: "await", node, message, help: "put await before it" };
      }
      case "dropped":
        return this.#promises.isOp(node) ? this.#unawaited(node) : undefined;
      case "forEach": {
        if (!this.#promises.runsOps(node)) return undefined;
        const message = "forEach does not await the ops of its callback";
        return { rule: "await", node, message, help: "use a for...of loop" };
      }
    }
  }

  #unawaited(node: TS.Expression): Verdict {
    const names = chain(ts.isTaggedTemplateExpression(node) ? node.tag : node);
    const name = names.findLast((name) => name !== "then" && name !== "finally") || "this call";
    const message = /^expect(Raw)?$/.test(names[0] ?? "")
      ? `the matcher ${name} is not awaited`
      : `${name} is not awaited`;
    return { rule: "await", node, message, help: "put await before it" };
  }
}
