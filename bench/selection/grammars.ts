/** The functions of Ruby and PHP files, and the small edits that can be made in each. */

import { Language, type Node, Parser } from "@vscode/tree-sitter-wasm";
import type { Site } from "./sites";

export type Splice = Omit<Site, "owner">;

export interface Body {
  /** Where its first statement starts, in UTF-16 units. */
  start: number;
  /** Without those of the functions inside it. */
  edits(): Splice[];
}

interface Grammar {
  functions: string[];
  /** The kinds of node that hold a list of statements. */
  lists: string[];
  /** What takes the place of a node, if anything. */
  replace(node: Node, isStatement: boolean): string | undefined;
}

const SWAPS: Record<string, string> = {
  "+": "-",
  "-": "+",
  "*": "/",
  "/": "*",
  "<": ">=",
  "<=": ">",
  ">": "<=",
  ">=": "<",
  "==": "!=",
  "!=": "==",
  "===": "!==",
  "!==": "===",
  "&&": "||",
  "||": "&&",
};

const is = (node: Node, field: string): boolean => node.parent?.childForFieldName(field)?.id === node.id;

/** What the two grammars name alike. */
function replaceAlike(node: Node): string | undefined {
  const { type, text } = node;
  if (type === "integer") return /^[1-9]\d*$|^0$/.test(text) ? String(BigInt(text) + 1n) : undefined;
  if (type === "string" || type === "encapsed_string") {
    return /^["']/.test(text) ? text.replace(/.$/, "x$&") : undefined;
  }
  if (node.isNamed && node.childCount === 0 && /^(true|false)$/.test(text)) return String(text === "false");
  return node.parent?.type.startsWith("binary") && is(node, "operator") ? SWAPS[text] : undefined;
}

const COMPOUND = /^(if|unless|case|case_match|while|until|for|begin|rescue|else|ensure|empty_statement)$/;

const ruby: Grammar = {
  functions: ["method", "singleton_method", "block", "do_block"],
  lists: ["body_statement", "block_body", "then", "else"],
  replace(node, isStatement) {
    if (is(node, "condition")) return `!(${node.text})`;
    // A statement with others in it is left to those.
    const isPlain = isStatement && node.isNamed && !node.isExtra && !COMPOUND.test(node.type);
    const isResult = node.parent?.type === "return" && node.isNamed;
    // A heredoc's text would be left behind.
    if (isPlain || isResult) return /^nil$|<<[-~A-Z]/.test(node.text) ? undefined : "nil";
    // Ruby has no `!==`.
    return node.text === "===" ? undefined : replaceAlike(node);
  },
};

const php: Grammar = {
  functions: ["function_definition", "method_declaration", "anonymous_function"],
  lists: ["compound_statement"],
  replace(node) {
    if (is(node, "condition") && node.parent?.type !== "switch_statement") return `(!(${node.text}))`;
    if (node.type === "expression_statement") return ";";
    if (node.parent?.type === "return_statement" && node.isNamed && !node.isExtra) {
      return node.text === "null" ? undefined : "null";
    }
    return replaceAlike(node);
  },
};

function editsIn(node: Node, grammar: Grammar): Splice[] {
  return node.children.flatMap((child) => {
    if (!child || grammar.functions.includes(child.type)) return [];
    const replacement = grammar.replace(child, grammar.lists.includes(node.type));
    const own = replacement ? [{ start: child.startIndex, end: child.endIndex, replacement }] : [];
    return [...own, ...editsIn(child, grammar)];
  });
}

/** Gives what finds the functions of a text, in its order. Those with no statement are left out. */
export async function loadGrammar(name: "ruby" | "php"): Promise<(text: string) => Body[]> {
  const grammar = { ruby, php }[name];
  const wasm = (file: string): string =>
    Bun.resolveSync(`@vscode/tree-sitter-wasm/wasm/${file}`, import.meta.dir);
  await Parser.init({ locateFile: wasm });
  const parser = new Parser().setLanguage(await Language.load(wasm(`tree-sitter-${name}.wasm`)));

  // A tree is not garbage-collected, so none is kept.
  function withBodies<T>(text: string, use: (bodies: { list: Node; first: Node }[]) => T): T {
    const tree = parser.parse(text);
    const bodies = (tree?.rootNode.descendantsOfType(grammar.functions) ?? []).flatMap((node) => {
      const list = node?.childForFieldName("body");
      const first = list?.namedChildren.find((child) => !child?.isExtra);
      return list && first && grammar.lists.includes(list.type) ? [{ list, first }] : [];
    });
    const result = use(bodies);
    tree?.delete();
    return result;
  }
  return (text) =>
    withBodies(text, (bodies) => bodies.map(({ first }) => first.startIndex)).map((start, index) => ({
      start,
      edits: () =>
        withBodies(text, (bodies) =>
          bodies.slice(index, index + 1).flatMap(({ list }) => editsIn(list, grammar)),
        ),
    }));
}
