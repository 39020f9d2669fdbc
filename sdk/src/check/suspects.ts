/** Finds, by syntax alone, each place where a misuse could be. A suite with none needs no types. */

import type TS from "typescript";
import { ts } from "./compiler";

export interface Suspect {
  /** Where a promise would be lost: in a condition, in nothing at all, or in the callback of `forEach`. */
  kind: "condition" | "dropped" | "forEach";
  value: TS.Expression;
}

const Kind = ts.SyntaxKind;
const SHORT_CIRCUIT = [Kind.AmpersandAmpersandToken, Kind.BarBarToken];

const PREDICATES = /^(filter|find|findLast|findIndex|findLastIndex|some|every)$/;
/** Calls that are known to give no promise. One that is missing here only costs time. */
const SYNCHRONOUS = new RegExp(
  "^(env\\.(test|group)|console\\.\\w+|set(Timeout|Interval)|assert(\\.(ok|fail|\\w*[eE]qual|match))?|" +
    "expect(Raw)?(\\.soft|\\.not|\\.base64Decoded)*\\.(toBe|to(Strict)?Equal|toMatch(Object)?|toContain(Equal)?|" +
    "toHave(Length|Property)|toThrow|toBe(Greater|Less)Than(OrEqual)?|" +
    "toBe(CloseTo|InstanceOf|Truthy|Falsy|Null|Undefined|Defined|NaN)))$",
);

/** Without parentheses, `as`, `satisfies` and `!`, which change nothing at run time. */
export function bare(node: TS.Expression): TS.Expression {
  const isShell =
    ts.isParenthesizedExpression(node) ||
    ts.isAssertionExpression(node) ||
    ts.isSatisfiesExpression(node) ||
    ts.isNonNullExpression(node);
  return isShell ? bare(node.expression) : node;
}

/** The names in `a.b().c()`. It begins with "" unless it begins with a variable. */
export function chain(given: TS.Expression): string[] {
  const node = bare(given);
  if (ts.isCallExpression(node)) return chain(node.expression);
  if (ts.isPropertyAccessExpression(node)) return [...chain(node.expression), node.name.text];
  return [ts.isIdentifier(node) ? node.text : ""];
}

function mayGivePromise(node: TS.Expression): boolean {
  if (!ts.isCallExpression(node)) return ts.isTaggedTemplateExpression(node);
  return chain(node).at(-1) !== "unwrap" && !SYNCHRONOUS.test(chain(node).join("."));
}

/** What a function that is written in place returns. */
function results(callback: TS.Expression): TS.Expression[] {
  if (!ts.isArrowFunction(callback) && !ts.isFunctionExpression(callback)) return [];
  if (!ts.isBlock(callback.body)) return [callback.body];
  const found: TS.Expression[] = [];
  const visit = (node: TS.Node): void => {
    if (ts.isReturnStatement(node) && node.expression) found.push(node.expression);
    else if (!ts.isFunctionLike(node)) node.forEachChild(visit);
  };
  visit(callback.body);
  return found;
}

export function findSuspects(file: TS.SourceFile): Suspect[] {
  const suspects: Suspect[] = [];
  const uses = new Map<string, number>();
  const stored: [TS.Identifier, TS.Expression][] = [];

  /** The expressions whose value `given` may have. The left of `&&` and `||` is a condition anyway. */
  const outcomes = (given: TS.Expression): TS.Expression[] => {
    const node = bare(given);
    if (ts.isConditionalExpression(node)) return [node.whenTrue, node.whenFalse].flatMap(outcomes);
    if (ts.isBinaryExpression(node) && SHORT_CIRCUIT.includes(node.operatorToken.kind)) {
      return outcomes(node.right);
    }
    return mayGivePromise(node) ? [node] : [];
  };
  const suspect = (kind: Suspect["kind"], node: TS.Expression | undefined): void => {
    for (const value of node ? outcomes(node) : []) suspects.push({ kind, value });
  };
  const condition = (node: TS.Expression | undefined): void => suspect("condition", node);
  const dropped = (node: TS.Expression): void => suspect("dropped", node);

  const call = (node: TS.CallExpression): void => {
    const [root = "", ...members] = chain(node.expression);
    const [first] = node.arguments;
    const name = members.at(-1) ?? "";
    if (!first) return;
    if (root === "Boolean" && members.length === 0) condition(first);
    else if (name === "forEach") suspects.push({ kind: "forEach", value: first });
    else if (PREDICATES.test(name)) for (const result of results(bare(first))) condition(result);
  };

  const visit = (node: TS.Node): void => {
    if (ts.isIdentifier(node)) uses.set(node.text, (uses.get(node.text) ?? 0) + 1);
    else if (ts.isIfStatement(node) || ts.isWhileStatement(node) || ts.isDoStatement(node)) {
      condition(node.expression);
    } else if (ts.isForStatement(node) || ts.isConditionalExpression(node)) condition(node.condition);
    else if (ts.isPrefixUnaryExpression(node) && node.operator === Kind.ExclamationToken) {
      condition(node.operand);
    } else if (ts.isBinaryExpression(node) && SHORT_CIRCUIT.includes(node.operatorToken.kind))
      condition(node.left);
    else if (ts.isCallExpression(node)) call(node);
    else if (ts.isExpressionStatement(node)) dropped(node.expression);
    else if (ts.isVariableDeclaration(node) && ts.isIdentifier(node.name) && node.initializer) {
      // A variable at the top level may be another module's to await.
      if (!ts.isSourceFile(node.parent.parent.parent)) stored.push([node.name, node.initializer]);
    }
    node.forEachChild(visit);
  };
  if (!file.isDeclarationFile) visit(file);
  for (const [name, value] of stored) if (uses.get(name.text) === 1) dropped(value);
  return suspects;
}
