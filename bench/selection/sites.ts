/** The places in a source file at which one small edit changes what it does. */

import { spawnSync } from "node:child_process";
import { join } from "node:path";
import ts from "typescript";
import { Problem } from "../engines/problem";

export interface Site {
  /** In UTF-16 units. */
  start: number;
  end: number;
  replacement: string;
  /** Where the body of the innermost function around it starts. Null outside every function. */
  owner: number | null;
}

const SWAPS: Record<string, string> = {
  "+": "-",
  "-": "+",
  "*": "/",
  "/": "*",
  "%": "*",
  "+=": "-=",
  "<": ">=",
  "<=": ">",
  ">": "<=",
  ">=": "<",
  "===": "!==",
  "!==": "===",
  "&&": "||",
  "||": "&&",
};

function typeScriptSites(path: string, text: string): Site[] {
  const sites: Site[] = [];
  const visit = (node: ts.Node, owner: number | null): void => {
    if (ts.isImportDeclaration(node) || ts.isTypeNode(node) || ts.isInterfaceDeclaration(node)) return;
    const replace = (part: ts.Node, replacement: string): void => {
      sites.push({ start: part.getStart(), end: part.end, replacement, owner });
    };
    const negate = (condition: ts.Node): void => replace(condition, `!(${condition.getText()})`);

    if (ts.isBinaryExpression(node)) {
      const swapped = SWAPS[node.operatorToken.getText()];
      if (swapped) replace(node.operatorToken, swapped);
    }
    if (ts.isNumericLiteral(node)) replace(node, String(Number(node.text) + 1));
    if (ts.isStringLiteralLike(node) || ts.isTemplateExpression(node)) {
      replace(node, node.getText().replace(/.$/, "x$&"));
    }
    if (node.kind === ts.SyntaxKind.TrueKeyword) replace(node, "false");
    if (node.kind === ts.SyntaxKind.FalseKeyword) replace(node, "true");
    if (ts.isIfStatement(node)) negate(node.expression);
    if (ts.isConditionalExpression(node)) negate(node.condition);
    if (ts.isReturnStatement(node) && node.expression) replace(node.expression, "undefined");
    if (ts.isExpressionStatement(node) && owner !== null) replace(node, ";");
    if (ts.isExpression(node) && ts.isArrowFunction(node.parent) && node.parent.body === node) {
      replace(node, "undefined");
    }

    const body = ts.isFunctionLike(node) && "body" in node ? node.body : undefined;
    ts.forEachChild(node, (child) => visit(child, child === body ? child.getStart() : owner));
  };
  for (const statement of ts.createSourceFile(path, text, ts.ScriptTarget.Latest, true).statements) {
    visit(statement, null);
  }
  return sites;
}

function pythonSites(texts: readonly string[]): Site[][] {
  if (texts.length === 0) return [];
  const options = { input: JSON.stringify(texts), encoding: "utf8", maxBuffer: 1 << 28 } as const;
  const { status, stdout, stderr, error } = spawnSync(
    "python3",
    [join(import.meta.dir, "sites.py")],
    options,
  );
  if (status !== 0) {
    throw new Problem(
      `python3 could not read the sources: ${error ?? stderr}`,
      "install Python 3.9 or newer",
    );
  }
  return JSON.parse(stdout);
}

/** By path, for the files that are TypeScript, JavaScript or Python. */
export function codeSites(files: ReadonlyMap<string, string>): Map<string, Site[]> {
  const ending = (end: string): [string, string][] => [...files].filter(([path]) => path.endsWith(end));
  const python = ending(".py");
  const found = pythonSites(python.map(([, text]) => text));
  return new Map([
    ...[".ts", ".js", ".jsx"]
      .flatMap(ending)
      .map(([path, text]) => [path, typeScriptSites(path, text)] as const),
    ...python.map(([path], index) => [path, found[index] ?? []] as const),
  ]);
}

/** Each match of `pattern` in a file that isn't code. A number grows by one, and a word by a letter. */
export function textSites(text: string, pattern: RegExp): Site[] {
  return [...text.matchAll(pattern)].map(({ 0: found, index }) => ({
    start: index,
    end: index + found.length,
    replacement: /^\d+$/.test(found) ? String(Number(found) + 1) : `${found}x`,
    owner: null,
  }));
}
