/** The shape of a suite: who depends on whom, and how many SQL queries each test makes. */

import { BadInput } from "./problem";
import type { Row } from "./suite/row";

export interface Figures {
  tests: number;
  leaves: number;
  /** The tests on the longest path. */
  depth: number;
  /** Tests with several children. */
  branches: number;
  /** The tests on all paths from a root to a leaf: the bodies that `replay` runs. */
  bodies: number;
}

/** Those of the real suite that the target was set for. */
export const REAL_SUITE: Figures = { tests: 88, leaves: 43, depth: 11, branches: 13, bodies: 303 };

const COLUMNS = ["test", "parent", "queries"];
const FORMAT = `give tab-separated rows under a header with the columns ${COLUMNS.join(", ")}`;

/** Other columns are ignored. A root has an empty parent. */
export function parseShape(file: string, text: string): Row[] {
  const unquote = (cell: string): string => cell.trim().replace(/^"(.*)"$/, "$1");
  const [first = [], ...lines] = text.split(/\r\n?|\n/).map((line) => line.split("\t").map(unquote));
  const header = first.map((name) => name.toLowerCase());
  const missing = COLUMNS.find((name) => !header.includes(name));
  if (missing) throw new BadInput(`${file}:1: there is no column "${missing}"`, FORMAT);

  const indexes = new Map<string, number>();
  const rows: Row[] = [];
  for (const [line, cells] of lines.entries()) {
    if (cells.every((cell) => cell === "")) continue;
    const bad = (message: string, help: string): Error =>
      new BadInput(`${file}:${line + 2}: ${message}`, help);
    const [test = "", parent = "", queries = ""] = COLUMNS.map((name) => cells[header.indexOf(name)]);
    if (test === "") throw bad("the test has no name", FORMAT);
    if (indexes.has(test)) throw bad(`test "${test}" is listed twice`, "give each test one row");
    if (parent !== "" && !indexes.has(parent)) {
      throw bad(`parent "${parent}" is not an earlier test`, "list each parent before its children");
    }
    if (!/^\d{1,4}$/.test(queries))
      throw bad(`queries is "${queries}"`, "give a whole number from 0 to 9999");
    rows.push({ parent: indexes.get(parent) ?? null, queries: Number(queries) });
    indexes.set(test, rows.length - 1);
  }
  if (rows.length === 0) throw new BadInput(`${file} lists no tests`, FORMAT);
  return rows;
}

export function figuresOf(rows: readonly Row[]): Figures {
  const nodes: { depth: number; children: number }[] = [];
  for (const row of rows) {
    const parent = row.parent === null ? undefined : nodes[row.parent];
    if (parent) parent.children += 1;
    nodes.push({ depth: (parent?.depth ?? 0) + 1, children: 0 });
  }
  const leafDepths = nodes.filter((node) => node.children === 0).map((node) => node.depth);
  return {
    tests: nodes.length,
    leaves: leafDepths.length,
    depth: Math.max(...leafDepths),
    branches: nodes.filter((node) => node.children > 1).length,
    bodies: leafDepths.reduce((sum, depth) => sum + depth, 0),
  };
}

/** Always the same tree: the first from a fixed seed that has all the figures of the real suite. */
export function generateShape(): Row[] {
  let seed = 1;
  const below = (limit: number): number => {
    seed = (seed * 48271) % 2147483647;
    return seed % limit;
  };
  for (;;) {
    const rows = randomTree(below);
    if (Bun.deepEquals(figuresOf(rows), REAL_SUITE)) return rows;
  }
}

interface Node {
  children: Node[];
}

/** Has the right numbers of tests, leaves and branches. Its depths are left to chance. */
function randomTree(below: (limit: number) => number): Row[] {
  const nodes: Node[] = [];
  const add = (children: Node[] = []): Node => {
    const node = { children };
    nodes.push(node);
    return node;
  };
  const having = (wanted: (children: number) => boolean): Node[] =>
    nodes.filter((node) => wanted(node.children.length));
  const pick = (among: Node[]): Node => among[below(among.length)] as Node;
  const leaves = (): Node[] => having((children) => children === 0);
  const branches = (): Node[] => having((children) => children > 1);

  const root = add();
  while (branches().length < REAL_SUITE.branches) pick(leaves()).children.push(add(), add());
  while (leaves().length < REAL_SUITE.leaves) pick(branches()).children.push(add());
  while (nodes.length < REAL_SUITE.tests) {
    const node = pick(nodes);
    node.children = [add(node.children)];
  }

  const rows: Row[] = [];
  const visit = (node: Node, parent: number | null): void => {
    // The real suite makes about two queries a test.
    const index = rows.push({ parent, queries: below(5) }) - 1;
    for (const child of node.children) visit(child, index);
  };
  visit(root, null);
  return rows;
}
