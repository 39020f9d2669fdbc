/** The tree of tests, with its search and its filter by status. */

import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useKeys } from "./hooks";
import { StatusIcon } from "./icon";
import type { TestEntry } from "./record";
import { goToTest, linkTo } from "./route";
import { searchFor } from "./search";
import { duration, visible } from "./words";

export interface Branch {
  test: TestEntry;
  parent: Branch | null;
  depth: number;
}

const STATUS_ORDER = ["failed", "flaky", "blocked", "passed"];
/** A chain of tests may be sixty deep, and its names still need room. */
const DEEPEST_INDENT = 8;

/** Each test after its parent. One whose parent is not in the record stands at the top. */
export function inTreeOrder(tests: TestEntry[]): Branch[] {
  const ids = new Set(tests.map((test) => test.id));
  const children = Map.groupBy(tests, (test) => (test.parent && ids.has(test.parent) ? test.parent : null));
  const branches = new Map<TestEntry, Branch>();
  const add = (test: TestEntry, parent: Branch | null): void => {
    if (branches.has(test)) return;
    const branch = { test, parent, depth: parent ? parent.depth + 1 : 0 };
    branches.set(test, branch);
    for (const child of children.get(test.id) ?? []) add(child, branch);
  };
  for (const test of [...(children.get(null) ?? []), ...tests]) add(test, null);
  return [...branches.values()];
}

export function countByStatus(tests: TestEntry[]): [string, number][] {
  const rank = (status: string): number => (STATUS_ORDER.includes(status) ? STATUS_ORDER.indexOf(status) : 9);
  const groups = [...Map.groupBy(tests, (test) => test.status)].sort(([a], [b]) => rank(a) - rank(b));
  return groups.map(([status, members]) => [status, members.length]);
}

export function hasRun(test: TestEntry): boolean {
  return ["passed", "failed", "flaky"].includes(test.status);
}

export function Tree({ branches, open }: { branches: Branch[]; open: TestEntry | undefined }): JSX.Element {
  const [query, setQuery] = useState("");
  const [status, setStatus] = useState<string | null>(null);
  const search = useRef<HTMLInputElement>(null);
  const list = useRef<HTMLUListElement>(null);
  const counts = useMemo(() => countByStatus(branches.map((branch) => branch.test)), [branches]);
  const { matches, shown } = useMemo(() => filter(branches, query, status), [branches, query, status]);

  const [first] = matches;
  const entry = [...matches].find((branch) => branch.test === open) ?? first;

  const move = (step: number, from = open): void => {
    const stops = branches.filter((branch) => matches.has(branch) || branch.test === from);
    const next = stops[stops.findIndex((branch) => branch.test === from) + step];
    if (next) goToTest(next.test.id);
  };
  useKeys({ J: () => move(1), K: () => move(-1), "/": () => search.current?.select() });
  useLayoutEffect(() => {
    const current = list.current?.querySelector<HTMLElement>("[aria-current]");
    current?.scrollIntoView({ block: "nearest" });
    if (list.current?.querySelector(":focus-visible")) current?.focus();
  }, [open]);

  const onSearchKey = (event: KeyboardEvent): void => {
    const entersList = event.key === "ArrowDown" || (event.key === "Tab" && !event.shiftKey && query !== "");
    if (entersList && entry) {
      event.preventDefault();
      list.current?.querySelector<HTMLElement>('[tabindex="0"]')?.focus();
    }
    if (event.key === "Enter" && first) goToTest(first.test.id);
    if (event.key === "Escape") setQuery("");
    if (event.key === "Enter" || event.key === "Escape") search.current?.blur();
  };
  // The list is laid out anew only when it changes, not for every event that is chosen.
  const items = useMemo(
    () =>
      shown.map((branch, index) => (
        <Item
          key={branch.test.id}
          branch={branch}
          above={shown[index - 1]}
          isOpen={branch.test === open}
          isMatch={matches.has(branch)}
          isEntry={branch === entry}
          move={move}
        />
      )),
    [shown, open],
  );
  return (
    <>
      <input
        ref={search}
        type="search"
        placeholder="Search tests and errors"
        aria-label="Search tests and errors"
        value={query}
        onInput={(event) => setQuery(event.currentTarget.value)}
        onKeyDown={onSearchKey}
      />
      <div class="filters">
        {counts.map(([name, amount]) => (
          <button
            key={name}
            type="button"
            aria-pressed={status === name}
            onClick={() => setStatus(status === name ? null : name)}
          >
            <b class={`tone-${name}`}>{amount.toLocaleString("en")}</b> {name}
          </button>
        ))}
      </div>
      <ul ref={list} class="tree" tabIndex={-1}>
        {items}
        {shown.length === 0 && branches.length > 0 && <li class="note">No test matches.</li>}
      </ul>
    </>
  );
}

interface ItemProps {
  branch: Branch;
  above: Branch | undefined;
  isOpen: boolean;
  isMatch: boolean;
  /** Tab stops at one test, and the arrows reach the others. */
  isEntry: boolean;
  move: (step: number, from: TestEntry) => void;
}

function Item({ branch, above, isOpen, isMatch, isEntry, move }: ItemProps): JSX.Element {
  const { test, depth } = branch;
  const group = (of: Branch | undefined): string => of?.test.group?.join(" › ") ?? "";
  const onKeyDown = (event: KeyboardEvent): void => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    move(step, test);
  };
  return (
    <li style={{ "--depth": Math.min(depth, DEEPEST_INDENT) }}>
      {group(branch) && group(branch) !== group(above) && (
        <div class="group one-line">{visible(group(branch))}</div>
      )}
      <a
        href={linkTo(test.id)}
        class={isMatch && hasRun(test) ? "" : "faint"}
        aria-current={isOpen ? "page" : undefined}
        tabIndex={isEntry ? 0 : -1}
        title={visible(test.name)}
        onKeyDown={onKeyDown}
      >
        <StatusIcon status={test.status} />
        <span class="name">{visible(test.name)}</span>
        {hasRun(test) && <time>{duration(test.durationMs ?? 0)}</time>}
      </a>
    </li>
  );
}

/** A match's ancestors are shown too, since they made its state. */
function filter(
  branches: Branch[],
  query: string,
  status: string | null,
): { matches: Set<Branch>; shown: Branch[] } {
  const isFound = searchFor(query);
  const matches = branches.filter(({ test }) => (!status || test.status === status) && isFound(test));
  const kept = new Set<Branch>();
  for (const match of matches) {
    for (let branch: Branch | null = match; branch && !kept.has(branch); branch = branch.parent)
      kept.add(branch);
  }
  return { matches: new Set(matches), shown: branches.filter((branch) => kept.has(branch)) };
}
