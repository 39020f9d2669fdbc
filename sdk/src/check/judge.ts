/** Decides by types whether a suspect is a misuse, and words the finding. */

import type TS from "typescript";
import { ts } from "./compiler";
import { Promises } from "./promises";
import { bare, chain, isNothing, type Suspect } from "./suspects";
import { Wrappers } from "./wrappers";

export interface Verdict {
  rule: "condition" | "comparison" | "await";
  node: TS.Node;
  message: string;
  help: string;
}

const QUOTE_LIMIT = 60;

export class Judge {
  readonly #checker: TS.TypeChecker;
  readonly #wrappers: Wrappers;
  readonly #promises: Promises;

  constructor(checker: TS.TypeChecker) {
    this.#checker = checker;
    this.#wrappers = new Wrappers(checker);
    this.#promises = new Promises(checker, this.#wrappers);
  }

  verdict(suspect: Suspect): Verdict | undefined {
    switch (suspect.kind) {
      case "condition":
        if (suspect.call) return this.#predicate(suspect.value, suspect.call);
        return this.#condition(suspect.value);
      case "comparison":
        return this.#comparison(suspect.sides, suspect.by);
      case "switch": {
        const { expression, caseBlock } = suspect.statement;
        const cases = caseBlock.clauses.filter(ts.isCaseClause).map((clause) => clause.expression);
        const values = cases.filter((value) => !isNothing(value));
        const node = values[0] && [expression, ...values].find((side) => this.#wrappers.isWrapped(side));
        return node && this.#unwrap("comparison", node, "a wrapped value in a switch matches no case");
      }
      case "typeof":
        if (!this.#wrappers.isAlwaysWrapped(suspect.value)) return undefined;
        return this.#unwrap("comparison", suspect.value, 'typeof a wrapped value is always "object"');
      case "search":
        if (!this.#wrappers.isWrapped(suspect.value) || !this.#wrappers.holdsPlain(suspect.within)) break;
        return this.#unwrap("comparison", suspect.value, `${suspect.by}() never finds a wrapped value`);
      case "dropped":
        return this.#promises.isOp(suspect.value) ? this.#unawaited(suspect.value) : undefined;
      case "forEach": {
        if (!this.#promises.runsOps(suspect.callback)) break;
        const message = "forEach does not await the ops of its callback";
        return { rule: "await", node: suspect.callback, message, help: "use a for...of loop" };
      }
    }
    return undefined;
  }

  #condition(node: TS.Expression): Verdict | undefined {
    const type = this.#wrappers.typeOf(node);
    // A variable that may hold a promise is tested for presence.
    if (!type.isUnion() && !ts.isIdentifier(node) && this.#promises.isOp(node)) {
      const message = "an op that is not awaited is used as a condition: a promise is always truthy";
      return { rule: "await", node, message, help: "await it, and call .unwrap() on the result" };
    }
    if (!this.#wrappers.isBadCondition(node)) return undefined;
    const verdict = this.#unwrap(
      "condition",
      node,
      "a wrapped value is used as a condition: it is always truthy",
    );
    const nothing = this.#wrappers.nothingIn(type);
    return nothing ? { ...verdict, help: `${verdict.help}, or test for presence with != null` } : verdict;
  }

  /** `result` is what the callback of `call` returns, or the callback itself if it has a name. */
  #predicate(result: TS.Expression, call: TS.CallExpression): Verdict | undefined {
    const callee = bare(call.expression);
    if (!ts.isPropertyAccessExpression(callee)) return undefined;
    // A wrapped array unwraps what its callbacks return, and a package's method may do anything.
    const items = this.#wrappers.plainItems(callee.expression);
    if (!items) return undefined;
    if (result !== bare(call.arguments[0] as TS.Expression)) return this.#condition(result);

    const [signature] = this.#checker.getTypeAtLocation(result).getCallSignatures();
    const type = chain(result).join() === "Boolean" ? items : signature?.getReturnType();
    if (!type || !this.#wrappers.hidesFalsy(type)) return undefined;
    const message = `a wrapped value is the condition of ${callee.name.text}(): it is always truthy`;
    return { rule: "condition", node: result, message, help: "have the callback return value.unwrap()" };
  }

  #comparison(sides: TS.Expression[], by: string): Verdict | undefined {
    const wrapped = sides.filter((side) => this.#wrappers.isWrapped(side));
    const [node] = wrapped;
    if (!node) return undefined;
    if (by === "==" || by === "!=") {
      if (wrapped.length < 2) return undefined;
      return this.#unwrap(
        "comparison",
        node,
        `two wrapped values are compared with ${by}: they are never equal`,
      );
    }
    const verdict = this.#unwrap(
      "comparison",
      node,
      `a wrapped value is compared with ${by}: it is never equal`,
    );
    return wrapped.length > 1 ? { ...verdict, help: "call .unwrap() on both sides" } : verdict;
  }

  #unawaited(node: TS.Expression): Verdict {
    const names = chain(ts.isTaggedTemplateExpression(node) ? node.tag : node);
    const name = names.findLast((name) => name !== "then" && name !== "finally") || "this call";
    const message = /^expect(Raw)?$/.test(names[0] ?? "")
      ? `the matcher ${name} is not awaited`
      : `${name} is not awaited`;
    return { rule: "await", node, message, help: "put await before it" };
  }

  #unwrap(rule: Verdict["rule"], given: TS.Expression, message: string): Verdict {
    const node = bare(given);
    const text = node.getText();
    if (this.#wrappers.isDisguised(node)) {
      const help = "a cast does not unwrap: write (await response.json<Type>()).unwrap()";
      return { rule, node: given, message, help };
    }
    if (text.length > QUOTE_LIMIT || text.includes("\n")) {
      return { rule, node: given, message, help: "call .unwrap() on it" };
    }
    const dot = this.#wrappers.nothingIn(this.#wrappers.typeOf(node)) ? "?." : ".";
    const operand = ts.isLeftHandSideExpression(node) ? text : `(${text})`;
    return { rule, node: given, message, help: `write ${operand}${dot}unwrap()` };
  }
}
