/** Works out how a module is to be rewritten. The parser is large, so this is loaded only on need. */

import { type ParserPlugin, parse } from "@babel/parser";
import type * as t from "@babel/types";
import { Calls } from "./calls";
import { Edits, span } from "./edits";
import { AS_DATA } from "./helpers";
import { rewriteOperator } from "./operators";
import { Sites } from "./sites";
import { walk } from "./syntax";
import type { Rewrite } from "./types";

export type Dialect = "ts" | "tsx" | "jsx";

const DIALECTS: Record<Dialect, ParserPlugin[]> = {
  ts: ["typescript"],
  tsx: ["typescript", "jsx"],
  jsx: ["jsx"],
};

/** Whether the code is valid is for Bun to say, so this forgives all that it can. */
export function read(source: string, dialect: Dialect): t.Program {
  return parse(source, {
    sourceType: "unambiguous",
    plugins: [
      ...DIALECTS[dialect],
      "decorators",
      "decoratorAutoAccessors",
      "deferredImportEvaluation",
      "deprecatedImportAssert",
    ],
    errorRecovery: true,
    allowAwaitOutsideFunction: true,
    allowReturnOutsideFunction: true,
    attachComment: false,
  }).program;
}

/** `key` is the module's part in the names of its sites. */
export function planRewrite(source: string, dialect: Dialect, key: string): Rewrite {
  const edits = new Edits(source);
  const calls = new Calls(edits);
  const sites = new Sites(key, edits);
  walk(read(source, dialect), (node, above) => {
    rewriteOperator(node, edits);
    calls.rewrite(node, above.at(-1));
    sites.mark(node, above);
    markDataImport(node, edits);
  });
  return { insertions: edits.insertions(), checks: sites.checks(), sites: sites.sites };
}

/** A plugin is not told of an import's attributes, and would load the file as code. */
function markDataImport(node: t.Node, edits: Edits): void {
  const isDynamic = node.type === "CallExpression" && node.callee.type === "Import";
  const { source, attributes } = node as t.ImportDeclaration;
  const [name, options] = isDynamic ? node.arguments : [source, attributes?.[0]];
  if (!name || !options || !/type["']?\s*:\s*["'](text|file|bytes)["']/.test(edits.text(options))) return;
  if (/\.[cm]?[jt]sx?["'`]$/.test(edits.text(name))) edits.insert(span(name)[1] - 1, AS_DATA);
}
