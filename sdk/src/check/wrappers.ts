/** What the types say about whether a value is wrapped. */

import type TS from "typescript";
import { ts } from "./compiler";
import { bare } from "./suspects";

const Flags = ts.TypeFlags;
/** Errors that say that two types have no overlap, in a comparison and in a `switch`. */
const NO_OVERLAP = new Set([2367, 2678]);

export class WrappedTypes {
  readonly #checker: TS.TypeChecker;

  constructor(checker: TS.TypeChecker) {
    this.#checker = checker;
  }

  wraps(type: TS.Type): boolean {
    return this.#members(type).some((member) => this.#rawType(member));
  }

  /** The types refuse `status === 200`, but a run compares the plain values, whose types may well agree. */
  isSoundComparison({ code, file, start = 0, length = 0 }: TS.Diagnostic): boolean {
    if (!NO_OVERLAP.has(code) || !file) return false;
    const find = (node: TS.Node): TS.Expression[] | undefined => {
      if (node.pos > start || node.end < start + length) return undefined;
      return node.forEachChild(find) ?? sidesOf(node, code === 2678);
    };
    const [left, right] = find(file)?.map((side) => this.#checker.getTypeAtLocation(bare(side))) ?? [];
    if (!left || !right || !(this.wraps(left) || this.wraps(right))) return false;
    const fits = (a: TS.Type, b: TS.Type): boolean => this.#checker.isTypeAssignableTo(a, b);
    const plain = (type: TS.Type): TS.Type[] =>
      this.#members(type).flatMap((member) => this.#members(this.#rawType(member) ?? member));
    return plain(left).some((a) => plain(right).some((b) => fits(a, b) || fits(b, a)));
  }

  #members(given: TS.Type): TS.Type[] {
    const isGeneric = given.flags & Flags.Instantiable;
    const type = (isGeneric && this.#checker.getBaseConstraintOfType(given)) || given;
    return type.isUnion() ? type.types : [type];
  }

  /** The `T` of a `Provenanced<T>`. */
  #rawType(type: TS.Type): TS.Type | undefined {
    if (!(type.flags & (Flags.Object | Flags.Intersection))) return undefined;
    const brand = type.getProperties().find(({ escapedName }) => `${escapedName}`.startsWith("__@rawType@"));
    return brand && this.#checker.getTypeOfSymbol(brand);
  }
}

function sidesOf(node: TS.Node, inSwitch: boolean): TS.Expression[] | undefined {
  if (inSwitch) return ts.isCaseClause(node) ? [node.parent.parent.expression, node.expression] : undefined;
  return ts.isBinaryExpression(node) ? [node.left, node.right] : undefined;
}
