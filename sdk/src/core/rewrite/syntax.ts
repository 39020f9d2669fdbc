/** Questions about a syntax tree. */

import type * as t from "@babel/types";

export type Call = t.CallExpression | t.OptionalCallExpression | t.TaggedTemplateExpression;
export type Member = t.MemberExpression | t.OptionalMemberExpression;

const TYPE_SHELL = /^TS(As|Satisfies|NonNull|Instantiation)Expression$|^TSTypeAssertion$/;
const PRIMITIVE =
  /^((String|Numeric|Boolean|Null|BigInt|RegExp|Template)Literal|(Unary|Update|Binary)Expression)$/;
const LITERAL = /^(Object|Array|Function|ArrowFunction|Class)Expression$/;
/** These hold only types, or code that the compiler itself must be able to read. */
const STATIC = /^(TS(Enum|Interface|TypeAlias)Declaration|TSTypeAnnotation|TSTypeParameter\w+)$/;

/** Without `as`, `satisfies` and `!`, which change nothing at run time. */
export function bare(node: t.Node): t.Node {
  return TYPE_SHELL.test(node.type) ? bare((node as t.TSAsExpression).expression) : node;
}

export function isMember(node: t.Node): node is Member {
  return node.type === "MemberExpression" || node.type === "OptionalMemberExpression";
}

export function isCall(node: t.Node): node is Call {
  return /^(Call|OptionalCall|TaggedTemplate)Expression$/.test(node.type);
}

export function isFunction(node: t.Node): node is t.Function {
  return /^(Function(Declaration|Expression)|ArrowFunctionExpression|(Object|Class(Private)?)Method)$/.test(
    node.type,
  );
}

export function calleeOf(call: Call): t.Node {
  return call.type === "TaggedTemplateExpression" ? call.tag : call.callee;
}

export function argumentsOf(call: Call): t.Node[] {
  return call.type === "TaggedTemplateExpression" ? call.quasi.expressions : call.arguments;
}

/** Whether it is certain that this neither is nor holds a wrapped value. */
export function isPrimitive(given: t.Node): boolean {
  const node = bare(given);
  return PRIMITIVE.test(node.type) || (node.type === "Identifier" && node.name === "undefined");
}

export function mayBeWrapped(node: t.Node): boolean {
  return !isPrimitive(node) && !LITERAL.test(bare(node).type);
}

/** Whether a `?.` in this would also skip what follows it. */
export function isOpenChain(node: t.Node): boolean {
  if (node.extra?.parenthesized) return false;
  return node.type === "TSNonNullExpression"
    ? isOpenChain(node.expression)
    : node.type.startsWith("Optional");
}

/** The name of a variable, a key or a member. It is empty if that takes computing. */
export function nameOf(given: t.Node): string {
  const node = bare(given);
  if (isMember(node))
    return node.computed && node.property.type !== "StringLiteral" ? "" : nameOf(node.property);
  if (node.type === "PrivateName") return `#${node.id.name}`;
  if (node.type === "StringLiteral") return node.value;
  return node.type === "Identifier" ? node.name : node.type === "ThisExpression" ? "this" : "";
}

/** The names in `a.b().c`. */
export function namesOf(given: t.Node): string[] {
  const node = bare(given);
  if (isCall(node)) return namesOf(calleeOf(node));
  return isMember(node) ? [...namesOf(node.object), nameOf(node)] : [nameOf(node)];
}

/** Visits a node before those within it. `above` has the outermost first. */
export function walk(root: t.Node, visit: (node: t.Node, above: readonly t.Node[]) => void): void {
  const above: t.Node[] = [];
  const enter = (value: unknown): void => {
    if (typeof value !== "object" || value === null) return;
    if (Array.isArray(value)) {
      for (const item of value) enter(item);
      return;
    }
    const node = value as t.Node;
    if (typeof node.type !== "string" || STATIC.test(node.type)) return;
    visit(node, above);
    above.push(node);
    for (const member of Object.values(node)) enter(member);
    above.pop();
  };
  enter(root);
}
