/** Decides by types whether a suspect is an op that is not awaited. Any other promise may be left running. */

import type TS from "typescript";
import { ts } from "./compiler";
import { SDK_ROOT } from "./sources";
import { bare, chain, type Suspect } from "./suspects";
import { wraps } from "./wrappers";

const COMBINED = /^Promise\.(all|allSettled|any|race)$/;

export interface UnawaitedOp {
  node: TS.Node;
  message: string;
  help: string;
}

export class AwaitChecker {
  /** The functions that are being looked into, any of which may call itself. */
  readonly #open = new Set<TS.Node>();

  constructor(private readonly checker: TS.TypeChecker) {}

  confirm({ kind, value: node }: Suspect): UnawaitedOp | undefined {
    switch (kind) {
      case "condition": {
        // What may or may not be a promise is tested for presence.
        if (this.checker.getTypeAtLocation(node).isUnion() || !this.#isOp(node)) return undefined;
        const message = "an op that is not awaited is used as a condition: a promise is always truthy";
        return { node, message, help: "put await before it" };
      }
      case "dropped":
        return this.#isOp(node) ? this.#unawaited(node) : undefined;
      case "forEach": {
        if (!this.#runsOps(node)) return undefined;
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

  /** Whether this gives the promise of an op, of a retrying matcher, or of a helper that uses them. */
  #isOp(given: TS.Expression): boolean {
    const node = bare(given);
    if (!ts.isCallExpression(node) && !ts.isTaggedTemplateExpression(node)) return false;
    // By name, since the SDK's `assert` has Node's types, which are not always loaded.
    if (ts.isCallExpression(node) && /^assert\.(rejects|doesNotReject)$/.test(chain(node).join(".")))
      return true;
    const type = this.checker.getTypeAtLocation(node).getNonNullableType();
    if (!type.getProperty("then")) return false;

    if (ts.isCallExpression(node)) {
      const callee = bare(node.expression);
      if (COMBINED.test(chain(node).join("."))) return node.arguments.some((list) => this.#hasOp(list));
      if (ts.isPropertyAccessExpression(callee) && /^(then|catch|finally)$/.test(callee.name.text)) {
        // Whoever catches the failure has thought about leaving it running.
        return callee.name.text !== "catch" && node.arguments.length < 2 && this.#isOp(callee.expression);
      }
    }
    const declaration = this.checker.getResolvedSignature(node)?.declaration;
    if (declaration?.getSourceFile().fileName.startsWith(SDK_ROOT)) return true;
    const result = this.checker.getAwaitedType(type);
    return (result !== undefined && wraps(this.checker, result)) || this.#bodyHasOp(declaration);
  }

  /** Whether this function gives a promise that waits for an op. */
  #runsOps(callback: TS.Expression): boolean {
    const [signature] = this.checker.getTypeAtLocation(callback).getCallSignatures();
    return (
      signature?.getReturnType().getProperty("then") !== undefined && this.#bodyHasOp(signature.declaration)
    );
  }

  #bodyHasOp(declaration: TS.Node | undefined): boolean {
    const body = (declaration as TS.FunctionLikeDeclaration | undefined)?.body;
    if (!body || this.#open.has(body)) return false;
    this.#open.add(body);
    const found = this.#hasOp(body);
    this.#open.delete(body);
    return found;
  }

  #hasOp(node: TS.Node): boolean {
    return (
      (ts.isExpression(node) && this.#isOp(node)) || node.forEachChild((child) => this.#hasOp(child)) === true
    );
  }
}
