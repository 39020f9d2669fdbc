/** What the types say about whether a value is wrapped. */

import type TS from "typescript";
import { ts } from "./compiler";
import { SDK_ROOT } from "./sources";
import { bare, chain } from "./suspects";

const Flags = ts.TypeFlags;
const NOTHING = Flags.Null | Flags.Undefined | Flags.Void;
const ANY_PRIMITIVE = Flags.String | Flags.Number | Flags.BigInt | Flags.Any | Flags.Unknown;
/** Members of an untyped value that may be raw, whatever the data is. */
const MAY_BE_RAW = /^(length|unwrap|transform|constructor)$/;

export class Wrappers {
  readonly #checker: TS.TypeChecker;

  constructor(checker: TS.TypeChecker) {
    this.#checker = checker;
  }

  /** An earlier misuse narrows a wrapper to `never`, which must not hide the next one. */
  typeOf(given: TS.Expression): TS.Type {
    const node = bare(given);
    const type = this.#checker.getTypeAtLocation(node);
    const symbol = type.flags & Flags.Never ? this.#checker.getSymbolAtLocation(node) : undefined;
    return symbol ? this.#checker.getTypeOfSymbol(symbol) : type;
  }

  /** Whether the value can be a wrapper. */
  isWrapped(given: TS.Expression): boolean {
    return this.wraps(this.typeOf(given)) || this.#comesFromOp(given);
  }

  /** Whether it is a wrapper unless it is null or undefined. */
  isAlwaysWrapped(given: TS.Expression): boolean {
    const type = this.typeOf(given);
    if (this.#comesFromOp(given)) return true;
    return this.wraps(type) && this.#members(type).every((one) => one.flags & NOTHING || this.#rawType(one));
  }

  wraps(type: TS.Type): boolean {
    return this.#members(type).some((member) => this.#rawType(member));
  }

  /** Whether it can wrap false, 0 or "". Only then does a wrapper change a condition's outcome. */
  hidesFalsy(type: TS.Type): boolean {
    return this.#members(type).some((member) => {
      const raw = this.#rawType(member);
      return raw !== undefined && this.#canBeFalsy(raw);
    });
  }

  /** Whether a cast has given a wrapper the type of a plain value. */
  isDisguised(node: TS.Expression): boolean {
    const type = this.typeOf(node);
    return !(type.flags & (Flags.Any | Flags.Unknown)) && !this.wraps(type) && this.#comesFromOp(node);
  }

  /** As `hidesFalsy`, and through a cast too. */
  isBadCondition(node: TS.Expression): boolean {
    const type = this.typeOf(node);
    return this.hidesFalsy(type) || (this.#canBeFalsy(type) && this.isDisguised(node));
  }

  nothingIn(type: TS.Type): boolean {
    return this.#members(type).some((member) => member.flags & NOTHING);
  }

  /** The type of the items, if this is an array and not a wrapped one. */
  plainItems(node: TS.Expression): TS.Type | undefined {
    const type = this.#checker.getTypeAtLocation(node).getNonNullableType();
    return this.wraps(type) || !this.#checker.isArrayLikeType(type) ? undefined : type.getNumberIndexType();
  }

  /** Whether this is a plain array, Set or Map of plain values. */
  holdsPlain(node: TS.Expression): boolean {
    const type = this.#checker.getTypeAtLocation(node).getNonNullableType();
    const isKeyed = /^(Readonly)?(Set|Map)$/.test(type.getSymbol()?.name ?? "");
    const items = isKeyed
      ? this.#checker.getTypeArguments(type as TS.TypeReference)[0]
      : this.plainItems(node);
    return items !== undefined && !(items.flags & (Flags.Any | Flags.Unknown)) && !this.wraps(items);
  }

  #canBeFalsy(type: TS.Type): boolean {
    return this.#members(type).some((raw) => {
      if (raw.isIntersection()) return raw.types.some((part) => this.#canBeFalsy(part));
      if (raw.isStringLiteral() || raw.isNumberLiteral()) return !raw.value;
      if (raw.flags & Flags.BooleanLiteral) return this.#checker.typeToString(raw) === "false";
      return (raw.flags & ANY_PRIMITIVE) !== 0;
    });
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

  /** A body that `json()` read with no type given is `any`, or is cast, and is wrapped all the same. */
  #comesFromOp(given: TS.Expression, seen = new Set<TS.Node>()): boolean {
    const node = bare(given);
    if (seen.has(node)) return false;
    seen.add(node);
    if (ts.isPropertyAccessExpression(node)) {
      return !MAY_BE_RAW.test(node.name.text) && this.#comesFromOp(node.expression, seen);
    }
    if (ts.isElementAccessExpression(node)) return this.#comesFromOp(node.expression, seen);
    if (ts.isIdentifier(node)) {
      let declaration: TS.Node | undefined = this.#checker.getSymbolAtLocation(node)?.valueDeclaration;
      // Array patterns iterate, and iteration is raw.
      while (
        declaration &&
        ts.isBindingElement(declaration) &&
        ts.isObjectBindingPattern(declaration.parent)
      ) {
        const name = (declaration.propertyName ?? declaration.name).getText();
        if (declaration.initializer || declaration.dotDotDotToken || MAY_BE_RAW.test(name)) return false;
        declaration = declaration.parent.parent;
      }
      if (!declaration || !ts.isVariableDeclaration(declaration) || !declaration.initializer) return false;
      const isConstant = (declaration.parent.flags & ts.NodeFlags.Const) !== 0;
      return isConstant && this.#comesFromOp(declaration.initializer, seen);
    }
    const call = ts.isAwaitExpression(node) && bare(node.expression);
    if (!call || !ts.isCallExpression(call)) return false;
    if (!(this.typeOf(node).flags & Flags.Any) && chain(call).at(-1) !== "json") return false;
    const declaration = this.#checker.getResolvedSignature(call)?.declaration;
    if (!declaration?.getSourceFile().fileName.startsWith(SDK_ROOT)) return false;
    return /^Promise<Wrapped</.test(declaration.type?.getText() ?? "");
  }
}
