/** The variables that a module takes from others, by `import`, `require` or `await import()`. */

import type * as t from "@babel/types";
import { bare, isMember, nameOf } from "./syntax";

export interface Import {
  local: string;
  /** The name under which it is exported. A default export or a whole module has none. */
  exported: string | undefined;
  from: string;
}

export function importsIn(node: t.Node): Import[] {
  if (node.type === "ImportDeclaration") {
    return node.specifiers.map((specifier) => ({
      local: specifier.local.name,
      exported: specifier.type === "ImportSpecifier" ? named(specifier.imported) : undefined,
      from: node.source.value,
    }));
  }
  if (node.type !== "VariableDeclarator" || !node.init) return [];
  const value = bare(node.init);
  const from = moduleOf(isMember(value) ? value.object : value);
  if (from === undefined) return [];
  if (node.id.type !== "ObjectPattern")
    return [{ local: nameOf(node.id), exported: isMember(value) ? named(value) : undefined, from }];
  return node.id.properties.flatMap((member) =>
    member.type === "ObjectProperty"
      ? [{ local: nameOf(member.value), exported: named(member.key), from }]
      : [],
  );
}

function named(node: t.Node): string | undefined {
  return nameOf(node) === "default" ? undefined : nameOf(node);
}

function moduleOf(given: t.Node): string | undefined {
  const node = bare(given);
  if (node.type === "AwaitExpression") return moduleOf(node.argument);
  if (node.type !== "CallExpression") return undefined;
  const [name] = node.arguments;
  const isLoad = node.callee.type === "Import" || nameOf(node.callee) === "require";
  return isLoad && name?.type === "StringLiteral" ? name.value : undefined;
}
