/** Routes calls through wrapping/invoke.ts, which gives each function the arguments that it understands. */

import type * as t from "@babel/types";
import type { Edits } from "./edits";
import { HELPERS } from "./helpers";
import {
  argumentsOf,
  bare,
  type Call,
  calleeOf,
  isCall,
  isFunction,
  isMember,
  isOpenChain,
  isPrimitive,
  nameOf,
} from "./syntax";

/** With these, the receiver matters too. */
const ON_ANY_ARGUMENTS = /^(includes|indexOf|lastIndexOf|bind|unwrap|transform)$/;
/** The compiler or the engine knows these by how they are written. */
const SPECIAL = /^(eval|require(\.resolve)?|module\.require|import(\.meta\.\w+)?|super)$/;

export class Calls {
  /** Calls that are routed as steps of a longer chain. */
  readonly #covered = new Set<t.Node>();

  constructor(private readonly edits: Edits) {}

  rewrite(node: t.Node, parent: t.Node | undefined): void {
    if (parent?.type === "Decorator" || this.#covered.has(node)) return;
    if (node.type === "NewExpression" && !node.arguments.every(isPrimitive)) {
      this.edits.surround(node.callee, `(${HELPERS}.constructing(`, "))");
    } else if (node.type === "CallExpression" && this.edits.text(node.callee) === "eval") {
      // The code in the string sees the variables around it.
      const [code] = node.arguments;
      if (code && code.type !== "SpreadElement") this.edits.pass(code, "script");
    } else if (isCall(node) && this.#matters(node)) {
      this.#route(node);
    }
  }

  #matters(call: Call): boolean {
    const callee = bare(calleeOf(call));
    if (isFunction(callee) || SPECIAL.test(this.edits.text(callee))) return false;
    const method = isMember(callee) ? nameOf(callee) : "";
    // It asks whether there is such a method, so it must not be given ours.
    if (/^(unwrap|transform)$/.test(method) && "optional" in call && call.optional) return false;
    return ON_ANY_ARGUMENTS.test(method) || !argumentsOf(call).every(isPrimitive);
  }

  /**
   * A helper goes around the receiver, or else the function. Within an optional chain it would end the
   * chain, so there it goes before the last `?.`, and is told how many reads and calls follow.
   */
  #route(call: Call): void {
    let [link, steps]: [t.Node, number] = [call, 1];
    for (; ; steps++) {
      const inner: t.Node = isMember(link) ? link.object : calleeOf(link as Call);
      const next = bare(inner);
      const isOptional = "optional" in link && link.optional === true;
      const needsReceiver = isCall(link) && isMember(next);
      if (!needsReceiver && (isOptional || !isOpenChain(inner))) {
        this.edits.pass(inner, "through", steps);
        return;
      }
      if (isMember(next) && (next.object.type === "Super" || next.property.type === "PrivateName")) {
        // No proxy can stand in for these receivers.
        if (needsReceiver && /^(Super|ThisExpression)$/.test(next.object.type) && steps === 1)
          this.edits.surround(next, `${HELPERS}.through(1, `, `)${isOptional ? "?." : "."}bind(this)`);
        return;
      }
      this.#covered.add(next);
      link = next;
    }
  }
}
