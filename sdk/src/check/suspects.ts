/** Finds, by syntax alone, each place where a misuse could be. A suite with none needs no types. */

import type TS from "typescript";
import { ts } from "./compiler";

export type Suspect =
  | { kind: "condition"; value: TS.Expression; call?: TS.CallExpression }
  | { kind: "comparison"; sides: TS.Expression[]; by: string }
  | { kind: "switch"; statement: TS.SwitchStatement }
  | { kind: "typeof"; value: TS.Expression }
  | { kind: "search"; value: TS.Expression; within: TS.Expression; by: string }
  | { kind: "dropped"; value: TS.Expression }
  | { kind: "forEach"; callback: TS.Expression };

const Kind = ts.SyntaxKind;
const STRICT = [Kind.EqualsEqualsEqualsToken, Kind.ExclamationEqualsEqualsToken];
const LOOSE = [Kind.EqualsEqualsToken, Kind.ExclamationEqualsToken];
const SHORT_CIRCUIT = [Kind.AmpersandAmpersandToken, Kind.BarBarToken];
const ASSIGNING = [Kind.AmpersandAmpersandEqualsToken, Kind.BarBarEqualsToken];
const PASSING = [
  ...SHORT_CIRCUIT,
  ...ASSIGNING,
  Kind.QuestionQuestionToken,
  Kind.EqualsToken,
  Kind.CommaToken,
];

const PREDICATES = /^(filter|find|findLast|findIndex|findLastIndex|some|every)$/;
const SEARCHES = /^(includes|indexOf|lastIndexOf|has)$/;
/** Calls that are known to give no promise. One that is missing here only costs time. */
const SYNCHRONOUS = new RegExp(
  "^(env\\.(test|group)|console\\.\\w+|set(Timeout|Interval)|assert(\\.(ok|fail|\\w*[eE]qual|match))?|" +
    "expect(Raw)?(\\.not|\\.base64Decoded)*\\.(toBe|to(Strict)?Equal|toMatch(Object)?|toContain(Equal)?|" +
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

export function isNothing(given: TS.Expression): boolean {
  const node = bare(given);
  return node.kind === Kind.NullKeyword || (ts.isIdentifier(node) && node.text === "undefined");
}

/** Whether it is certain that this is neither a wrapped value nor a promise. */
function isPlain(given: TS.Expression): boolean {
  const node = bare(given);
  if (ts.isBinaryExpression(node)) return !PASSING.includes(node.operatorToken.kind);
  if (ts.isCallExpression(node)) return chain(node).at(-1) === "unwrap";
  return (
    ts.isLiteralExpression(node) ||
    ts.isTemplateExpression(node) ||
    ts.isPrefixUnaryExpression(node) ||
    ts.isPostfixUnaryExpression(node) ||
    ts.isTypeOfExpression(node) ||
    node.kind === Kind.TrueKeyword ||
    node.kind === Kind.FalseKeyword ||
    isNothing(node)
  );
}

/** What a function that is written in place returns. */
function results(callback: TS.Expression): TS.Expression[] {
  if (!ts.isArrowFunction(callback) && !ts.isFunctionExpression(callback)) return [callback];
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
    return isPlain(node) ? [] : [node];
  };
  const condition = (node?: TS.Expression, more?: { call?: TS.CallExpression }): void => {
    for (const value of node ? outcomes(node) : []) suspects.push({ kind: "condition", value, ...more });
  };
  const comparison = (sides: TS.Expression[], by: string, isLoose: boolean): void => {
    if (sides.length < 2 || sides.some(isNothing)) return;
    if (isLoose ? !sides.some(isPlain) : !sides.every(isPlain))
      suspects.push({ kind: "comparison", sides, by });
  };
  const dropped = (node: TS.Expression): void => {
    for (const value of outcomes(node)) {
      const isCall = ts.isCallExpression(value) && !SYNCHRONOUS.test(chain(value).join("."));
      if (isCall || ts.isTaggedTemplateExpression(value)) suspects.push({ kind: "dropped", value });
    }
  };

  const binary = ({ left, operatorToken, right }: TS.BinaryExpression): void => {
    const { kind } = operatorToken;
    if (SHORT_CIRCUIT.includes(kind) || ASSIGNING.includes(kind)) condition(left);
    if (!STRICT.includes(kind) && !LOOSE.includes(kind)) return;
    comparison([left, right], operatorToken.getText(), LOOSE.includes(kind));
    const isPrimitive = ts.isStringLiteral(right) && /^(string|number|boolean|bigint)$/.test(right.text);
    if (ts.isTypeOfExpression(left) && isPrimitive) suspects.push({ kind: "typeof", value: left.expression });
  };

  const call = (node: TS.CallExpression): void => {
    const [root = "", ...members] = chain(node.expression);
    const [first] = node.arguments;
    const [name, callee] = [members.at(-1) ?? "", bare(node.expression)];
    if (!first) return;
    if (root === "Boolean" && members.length === 0) condition(first);
    else if (root === "Object" && members.join() === "is")
      comparison([...node.arguments], "Object.is", false);
    else if (name === "forEach") suspects.push({ kind: "forEach", callback: first });
    else if (PREDICATES.test(name))
      for (const result of results(bare(first))) condition(result, { call: node });
    else if (SEARCHES.test(name) && !isPlain(first) && ts.isPropertyAccessExpression(callee)) {
      suspects.push({ kind: "search", value: first, within: callee.expression, by: name });
    }
  };

  const visit = (node: TS.Node): void => {
    if (ts.isIdentifier(node)) uses.set(node.text, (uses.get(node.text) ?? 0) + 1);
    else if (ts.isIfStatement(node) || ts.isWhileStatement(node) || ts.isDoStatement(node)) {
      condition(node.expression);
    } else if (ts.isForStatement(node) || ts.isConditionalExpression(node)) condition(node.condition);
    else if (ts.isPrefixUnaryExpression(node) && node.operator === Kind.ExclamationToken) {
      condition(node.operand);
    } else if (ts.isBinaryExpression(node)) binary(node);
    else if (ts.isSwitchStatement(node)) suspects.push({ kind: "switch", statement: node });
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
