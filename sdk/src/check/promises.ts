/** Tells the promise of an op from any other, which a suite is free to leave running. */

import type TS from "typescript";
import { ts } from "./compiler";
import { SDK_ROOT } from "./sources";
import { bare, chain } from "./suspects";
import type { WrappedTypes } from "./wrappers";

const COMBINED = /^Promise\.(all|allSettled|any|race)$/;

export class OpPromises {
  readonly #checker: TS.TypeChecker;
  readonly #wrappers: WrappedTypes;
  /** The functions that are being looked into, any of which may call itself. */
  readonly #open = new Set<TS.Node>();

  constructor(checker: TS.TypeChecker, wrappers: WrappedTypes) {
    this.#checker = checker;
    this.#wrappers = wrappers;
  }

  /** Whether this gives the promise of an op, of a retrying matcher, or of a helper that uses them. */
  isOp(given: TS.Expression): boolean {
    const node = bare(given);
    if (!ts.isCallExpression(node) && !ts.isTaggedTemplateExpression(node)) return false;
    if (ts.isCallExpression(node) && this.#isRejects(node)) return true;
    const type = this.#checker.getTypeAtLocation(node).getNonNullableType();
    if (!type.getProperty("then")) return false;

    if (ts.isCallExpression(node)) {
      const callee = bare(node.expression);
      if (COMBINED.test(chain(node).join("."))) return node.arguments.some((list) => this.#hasOp(list));
      if (ts.isPropertyAccessExpression(callee) && /^(then|catch|finally)$/.test(callee.name.text)) {
        // Whoever catches the failure has thought about leaving it running.
        return callee.name.text !== "catch" && node.arguments.length < 2 && this.isOp(callee.expression);
      }
    }
    const declaration = this.#checker.getResolvedSignature(node)?.declaration;
    if (declaration?.getSourceFile().fileName.startsWith(SDK_ROOT)) return true;
    const result = this.#checker.getAwaitedType(type);
    return (result !== undefined && this.#wrappers.wraps(result)) || this.#bodyHasOp(declaration);
  }

  /** Whether this function gives a promise that waits for an op. */
  runsOps(callback: TS.Expression): boolean {
    const [signature] = this.#checker.getTypeAtLocation(callback).getCallSignatures();
    return (
      signature?.getReturnType().getProperty("then") !== undefined && this.#bodyHasOp(signature.declaration)
    );
  }

  /** By name, since the SDK's `assert` has Node's types, which are not always loaded. */
  #isRejects(call: TS.CallExpression): boolean {
    return /^assert\.(rejects|doesNotReject)$/.test(chain(call).join("."));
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
      (ts.isExpression(node) && this.isOp(node)) || node.forEachChild((child) => this.#hasOp(child)) === true
    );
  }
}
