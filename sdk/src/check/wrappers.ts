/** What the types say about whether a value is wrapped. */

import type TS from "typescript";
import { ts } from "./compiler";
import { bare } from "./suspects";

const Flags = ts.TypeFlags;
/** Errors that say that two types have no overlap, in a comparison and in a `switch`. */
const NO_OVERLAP = new Set([2367, 2678]);

export function wraps(checker: TS.TypeChecker, type: TS.Type): boolean {
  return members(checker, type).some((member) => rawType(checker, member));
}

/** The types refuse `status === 200`, but a run compares the plain values, whose types may well agree. */
export function isSoundComparison(checker: TS.TypeChecker, error: TS.Diagnostic): boolean {
  const { code, file, start = 0, length = 0 } = error;
  if (!NO_OVERLAP.has(code) || !file) return false;
  const find = (node: TS.Node): TS.Expression[] | undefined => {
    if (node.pos > start || node.end < start + length) return undefined;
    return node.forEachChild(find) ?? sidesOf(node, code === 2678);
  };
  const [left, right] = find(file)?.map((side) => checker.getTypeAtLocation(bare(side))) ?? [];
  if (!left || !right || !(wraps(checker, left) || wraps(checker, right))) return false;
  const fits = (a: TS.Type, b: TS.Type): boolean => checker.isTypeAssignableTo(a, b);
  const plain = (type: TS.Type): TS.Type[] =>
    members(checker, type).flatMap((member) => members(checker, rawType(checker, member) ?? member));
  return plain(left).some((a) => plain(right).some((b) => fits(a, b) || fits(b, a)));
}

function members(checker: TS.TypeChecker, given: TS.Type): TS.Type[] {
  const isGeneric = given.flags & Flags.Instantiable;
  const type = (isGeneric && checker.getBaseConstraintOfType(given)) || given;
  return type.isUnion() ? type.types : [type];
}

/** The `T` of a `Provenanced<T>`. */
function rawType(checker: TS.TypeChecker, type: TS.Type): TS.Type | undefined {
  if (!(type.flags & (Flags.Object | Flags.Intersection))) return undefined;
  const brand = type.getProperties().find(({ escapedName }) => `${escapedName}`.startsWith("__@rawType@"));
  return brand && checker.getTypeOfSymbol(brand);
}

function sidesOf(node: TS.Node, inSwitch: boolean): TS.Expression[] | undefined {
  if (inSwitch) return ts.isCaseClause(node) ? [node.parent.parent.expression, node.expression] : undefined;
  return ts.isBinaryExpression(node) ? [node.left, node.right] : undefined;
}
