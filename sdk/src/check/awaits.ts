/** Decides by types whether a suspect is an op that is not awaited, and words the finding. */

import type TS from "typescript";
import { ts } from "./compiler";
import { OpPromises } from "./promises";
import { chain, type Suspect } from "./suspects";
import { WrappedTypes } from "./wrappers";

export interface UnawaitedOp {
  node: TS.Node;
  message: string;
  help: string;
}

export class AwaitChecker {
  readonly #checker: TS.TypeChecker;
  readonly #promises: OpPromises;

  constructor(checker: TS.TypeChecker) {
    this.#checker = checker;
    this.#promises = new OpPromises(checker, new WrappedTypes(checker));
  }

  confirm({ kind, value: node }: Suspect): UnawaitedOp | undefined {
    switch (kind) {
      case "condition": {
        // What may or may not be a promise is tested for presence.
        if (this.#checker.getTypeAtLocation(node).isUnion() || !this.#promises.isOp(node)) return undefined;
        const message = "an op that is not awaited is used as a condition: a promise is always truthy";
        return { node, message, help: "put await before it" };
      }
      case "dropped":
        return this.#promises.isOp(node) ? this.#unawaited(node) : undefined;
      case "forEach": {
        if (!this.#promises.runsOps(node)) return undefined;
        const message = "forEach does not await the ops of its callback";
        return { node, message, help: "use a for...of loop" };
      }
    }
  }

  #unawaited(node: TS.Expression): UnawaitedOp {
    const names = chain(ts.isTaggedTemplateExpression(node) ? node.tag : node);
    const name = names.findLast((name) => name !== "then" && name !== "finally") || "this call";
    const message = /^expect(Raw)?$/.test(names[0] ?? "")
      ? `the matcher ${name} is not awaited`
      : `${name} is not awaited`;
    return { node, message, help: "put await before it" };
  }
}
