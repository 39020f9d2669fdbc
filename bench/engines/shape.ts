/** The shape of a suite: who depends on whom, who uses the browser, and how many queries each makes. */

import type { TestRecord } from "./forkspec";
import { BadInput } from "./problem";
import type { Row } from "./suite/row";

export type Shape = (Row & { browser: boolean })[];

const COLUMNS = ["test", "parent", "browser", "queries"];
const FORMAT = `give tab-separated rows under a header with the columns ${COLUMNS.join(", ")}`;

/** Other columns are ignored. A root has an empty parent. */
export function parseShape(file: string, text: string): Shape {
  const unquote = (cell: string): string => cell.trim().replace(/^"(.*)"$/, "$1");
  const [first = [], ...lines] = text.split(/\r\n?|\n/).map((line) => line.split("\t").map(unquote));
  const header = first.map((name) => name.toLowerCase());
  const missing = COLUMNS.find((name) => !header.includes(name));
  if (missing) throw new BadInput(`${file}:1: there is no column "${missing}"`, FORMAT);

  const indexes = new Map<string, number>();
  const rows: Shape = [];
  for (const [line, cells] of lines.entries()) {
    if (cells.every((cell) => cell === "")) continue;
    const bad = (message: string, help: string): Error =>
      new BadInput(`${file}:${line + 2}: ${message}`, help);
    const [test = "", parent = "", browser = "", queries = ""] = COLUMNS.map(
      (name) => cells[header.indexOf(name)],
    );
    if (test === "") throw bad("the test has no name", FORMAT);
    if (indexes.has(test)) throw bad(`test "${test}" is listed twice`, "give each test a name of its own");
    if (parent !== "" && !indexes.has(parent)) {
      throw bad(`parent "${parent}" is not an earlier test`, "list each parent before its children");
    }
    if (!/^[01]$/.test(browser)) throw bad(`browser is "${browser}"`, "give 0 or 1");
    if (!/^\d{1,4}$/.test(queries))
      throw bad(`queries is "${queries}"`, "give a whole number from 0 to 9999");
    rows.push({ parent: indexes.get(parent) ?? null, browser: browser === "1", queries: Number(queries) });
    indexes.set(test, rows.length - 1);
  }
  if (rows.length === 0) throw new BadInput(`${file} lists no tests`, FORMAT);
  return rows;
}

/** What the tests really did. */
export function shapeOf(tests: readonly TestRecord[]): Shape {
  return tests.map(({ parent, events }) => ({
    parent: parent === null ? null : tests.findIndex(({ id }) => id === parent),
    browser: events.some(({ kind }) => kind === "browser"),
    queries: events.filter(({ kind }) => kind === "sql").length,
  }));
}

/** A text for each row's subtree, in which the order of siblings makes no difference. */
function subtrees(shape: Shape): string[] {
  const below = shape.map((): string[] => []);
  const texts: string[] = [];
  for (const [index, { parent, browser, queries }] of [...shape.entries()].reverse()) {
    const text = `${browser} ${queries} (${below[index]?.sort()})`;
    texts[index] = parent === null ? `root ${text}` : text;
    if (parent !== null) below[parent]?.push(text);
  }
  return texts;
}

/** How the tests differ from the shape, or null if they don't. */
export function departure(tests: readonly TestRecord[], wanted: Shape): string | null {
  if (tests.length !== wanted.length) return `there are ${tests.length} tests, not ${wanted.length}`;
  const unmatched = subtrees(wanted);
  // Children come first, so the test that is named is as deep as the difference.
  for (const [index, text] of [...subtrees(shapeOf(tests)).entries()].reverse()) {
    if (!unmatched.includes(text))
      return `no row has the browser, queries and children of "${tests[index]?.name}"`;
    unmatched.splice(unmatched.indexOf(text), 1);
  }
  return null;
}
