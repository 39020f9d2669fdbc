/** Collects the text that is to be inserted into a module. */

import type * as t from "@babel/types";
import type { Insertion } from "../source/columns";
import { HELPERS } from "./helpers";

interface Edit {
  offset: number;
  text: string;
  /** Decides among those at one offset: what closes comes first, innermost first. */
  rank: [side: number, size: number, turn: number];
}

export function span(node: t.Node): [start: number, end: number] {
  return [node.start ?? 0, node.end ?? 0];
}

export class Edits {
  readonly #edits: Edit[] = [];

  constructor(readonly source: string) {}

  /** Of two pairs around one node, the earlier is the outer. */
  surround(node: t.Node, before: string, after: string): void {
    const [start, end] = span(node);
    const turn = this.#edits.length;
    // As after the keyword of `return[a].includes(b)`.
    const gap = /[\w$]/.test(this.source[start - 1] ?? "") ? " " : "";
    const [open, close] = node.type === "SequenceExpression" ? ["(", ")"] : ["", ""];
    this.#edits.push(
      { offset: start, text: gap + before + open, rank: [2, start - end, turn] },
      { offset: end, text: close + after, rank: [0, end - start, -turn] },
    );
  }

  /** Passes `node` through a helper, after `first` if there is one. */
  pass(node: t.Node, helper: string, first?: string | number): void {
    this.surround(
      node,
      `${HELPERS}.${helper}(${first === undefined ? "" : `${JSON.stringify(first)}, `}`,
      ")",
    );
  }

  insert(offset: number, text: string): void {
    this.#edits.push({ offset, text, rank: [1, 0, this.#edits.length] });
  }

  text(node: t.Node): string {
    return this.source.slice(...span(node));
  }

  insertions(): Insertion[] {
    const byPlace = (a: Edit, b: Edit): number =>
      a.offset - b.offset || a.rank[0] - b.rank[0] || a.rank[1] - b.rank[1] || a.rank[2] - b.rank[2];
    return this.#edits.toSorted(byPlace).map(({ offset, text }) => [offset, text]);
  }
}
