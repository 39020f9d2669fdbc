/** Finds, in the suite's source, the string that `toMatchAriaSnapshot` was given. */

import { readFileSync } from "node:fs";
import type * as t from "@babel/types";
import { readingCode } from "../../core/reads/journal";
import { span } from "../../core/rewrite/edits";
import { nameOf, walk } from "../../core/rewrite/syntax";
import { projectPath, type StackFrame } from "../../core/source/frames";
import { SuiteError } from "../../core/source/problem";

/** Gives its module, and its place in bytes. `frame` is the matcher's caller. */
export function findInline(frame: StackFrame | undefined, given: string): [string, [number, number]] {
  const source = frame ? readingCode(() => readFileSync(frame.path, "utf8")) : "";
  const { read } = require("../../core/rewrite/plan") as typeof import("../../core/rewrite/plan");
  const [, language, jsx] = /([jt])s(x?)$/.exec(frame?.path ?? "") ?? [];
  const found: t.Node[] = [];
  walk(read(source, language === "j" ? "jsx" : jsx ? "tsx" : "ts"), (node) => {
    if (node.type !== "CallExpression" || nameOf(node.callee) !== "toMatchAriaSnapshot") return;
    const [first] = node.arguments;
    const isHere = frame && node.loc && node.loc.start.line <= frame.line && frame.line <= node.loc.end.line;
    if (isHere && first && textOf(first) === given) found.push(first);
  });
  const [only] = found;
  if (!frame || !only || found.length > 1) {
    const message =
      "the tree can be updated only if it is a plain string in the call, and the call has its own line";
    throw new SuiteError(message, "edit it by hand, or keep it in a file with { name }", null);
  }
  const [start, end] = span(only).map((offset) => Buffer.byteLength(source.slice(0, offset)));
  return [projectPath(frame.path), [start ?? 0, end ?? 0]];
}

function textOf(node: t.Node): string | null | undefined {
  if (node.type === "StringLiteral") return node.value;
  return node.type === "TemplateLiteral" && node.quasis.length === 1
    ? node.quasis[0]?.value.cooked
    : undefined;
}
