/** Unwraps values where the language would look at the wrapper itself. */

import type * as t from "@babel/types";
import type { Edits } from "./edits";
import { HELPERS } from "./helpers";
import { bare, isMember, isOpenChain, mayBeWrapped, nameOf } from "./syntax";

export function rewriteOperator(node: t.Node, edits: Edits): void {
  const plain = (operand: t.Node | null | undefined): void => {
    if (operand && mayBeWrapped(operand)) edits.pass(operand, "plain");
  };
  const tested = (operand: t.Node | null | undefined): void => {
    if (!operand || !mayBeWrapped(operand)) return;
    // Its left side is tested in any case.
    if (operand.type === "LogicalExpression") tested(operand.right);
    else edits.pass(operand, "tested");
  };
  const stored = (value: t.Node | null | undefined): void => {
    if (value && mayBeWrapped(value)) edits.pass(value, "stored");
  };

  switch (node.type) {
    case "IfStatement":
    case "WhileStatement":
    case "DoWhileStatement":
    case "ForStatement":
    case "ConditionalExpression":
      tested(node.test);
      break;
    case "LogicalExpression":
      tested(node.left);
      break;
    case "AssignmentExpression":
      if (/^(\|\||&&|\?\?)=$/.test(node.operator)) logicalAssignment(node, edits);
      if (/^(\|\||&&|\?\?)?=$/.test(node.operator) && isOthersMember(node.left)) stored(node.right);
      break;
    case "YieldExpression":
      stored(node.argument);
      break;
    case "UnaryExpression":
      if (node.operator === "!") tested(node.argument);
      else if (node.operator === "typeof") typeOf(node.argument, edits);
      break;
    case "BinaryExpression":
      if (/^([=!]==?|instanceof)$/.test(node.operator)) plain(node.left);
      if (/^([=!]==?|in)$/.test(node.operator)) plain(node.right);
      break;
    case "SwitchStatement":
      plain(node.discriminant);
      break;
    case "SwitchCase":
      plain(node.test);
      break;
    case "MemberExpression":
    case "OptionalMemberExpression":
      if (nameOf(node) === "should" && node.object.type !== "Super" && !isOpenChain(node.object))
        edits.pass(node.object, "subject");
      break;
    case "ForInStatement":
      plain(node.right);
      break;
    case "JSXExpressionContainer":
      if (node.expression.type !== "JSXEmptyExpression") edits.pass(node.expression, "handOver");
      break;
    case "JSXSpreadAttribute":
      edits.pass(node.argument, "handOver");
      break;
  }
}

/** Its owner may be a package, which would find the value there without any call. */
function isOthersMember(target: t.Node): boolean {
  const node = bare(target);
  return isMember(node) && node.object.type !== "ThisExpression";
}

function typeOf(operand: t.Node, edits: Edits): void {
  const node = bare(operand);
  // Only `typeof` itself may name a variable that doesn't exist.
  const guard = node.type === "Identifier" ? `typeof ${node.name} === "undefined" ? void 0 : ` : "";
  if (mayBeWrapped(node)) edits.surround(operand, `${HELPERS}.plain(${guard}`, ")");
}

function logicalAssignment(node: t.AssignmentExpression, edits: Edits): void {
  const target = bare(node.left);
  let name = nameOf(target);
  if (isMember(target)) {
    // No proxy can stand in for the owner of a private member, or for `super`.
    if (target.property.type !== "PrivateName" && target.object.type !== "Super") {
      edits.pass(target.object, "testedMembers");
      return;
    }
    const owner = target.object.type === "Super" ? "super" : bare(target.object).type;
    if (target.computed || !/^(super|ThisExpression|Identifier)$/.test(owner)) return;
    name = `${owner === "super" ? owner : nameOf(target.object)}.${name}`;
  }
  // The helper's name comes first, since a parenthesis would continue a line that has no semicolon.
  edits.surround(node, `${HELPERS}.same((${name} = ${HELPERS}.tested(${name}), `, "))");
}
