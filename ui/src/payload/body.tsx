/** A body, an output or a table of rows, with the checked parts highlighted. */

import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { EventOf, Text } from "../record";
import { access, count, output, visible } from "../words";
import { type Line, layOut } from "./layout";
import { CHOSEN_MARKS, type Found, locate, type Mark, type Place, startsWith, tone } from "./marks";
import { isSearch, isShort, type Passages, passagesOf } from "./passages";

interface BodyProps {
  payload: Text;
  marks?: Mark[];
  /** For text whose own layout matters, even if it looks like JSON. */
  verbatim?: boolean;
}

export function Body({ payload, marks = [], verbatim = false }: BodyProps): JSX.Element {
  const { text, truncated } = payload;
  const isText =
    verbatim ||
    marks.some(
      (mark) => mark.path.length === 0 && isSearch(mark.check) && mark.check.actual?.startsWith('"'),
    );
  const lines = useMemo(() => (isText ? null : layOut(text, truncated)), [text, truncated, isText]);
  const found = locate(lines?.filter((line) => !line.closes) ?? [], marks, !truncated);
  const shown = lines ? "" : output(text).replace(/\n$/, "");
  const finds = (lines ? [] : marks).map((mark): [Mark, Passages | null] => [
    mark,
    passagesOf(mark.check, shown, !truncated),
  ]);
  const isBlock = lines ? lines.length > 1 : !isShort(text);
  return (
    <>
      <Scroller marks={marks} kind={isBlock ? "block" : "inline"}>
        {lines ? (
          lines.map((line, index) => <Member key={index} line={line} found={found} />)
        ) : (
          <Plain text={shown} finds={finds} />
        )}
      </Scroller>
      {lines && <Missing found={found} isWhole={!truncated} />}
      {finds.map(
        ([{ check, isChosen }, passages]) =>
          passages?.note &&
          (isChosen || !check.passed) && (
            <p key={check.seq} class={`note ${isChosen ? "chosen" : ""}`}>
              {passages.note}
            </p>
          ),
      )}
      {truncated && (
        <p class="note cut">Cut after {count(text.length, "character")}. The test got the whole value.</p>
      )}
    </>
  );
}

function Member({ line, found }: { line: Line; found: Found[] }): JSX.Element {
  const { path, key, text, comma } = line;
  const own = found.filter((mark) => mark.path.length === path.length && startsWith(path, mark.path));
  const around = found.filter((mark) => mark.path.length < path.length && startsWith(path, mark.path));
  const sort = /^["'`]/.test(text) ? "string" : /^[[\]{}]/.test(text) ? "bracket" : "atom";
  const classes = own.length > 0 ? tone(own) : tone(around).replace("mark ", "around ");
  return (
    <div class={`member ${classes}`} style={{ "--depth": path.length }}>
      {key !== null && <span class="key">{visible(key)}: </span>}
      <span class={sort}>{visible(text)}</span>
      {comma && ","}
    </div>
  );
}

/** `finds` has the passages that each mark is about, or null for all of the text. */
function Plain({ text, finds }: { text: string; finds: [Mark, Passages | null][] }): JSX.Element {
  // Where passages overlap, the chosen one is shown, or else a failure.
  const rank = ({ isChosen, check }: Mark): number => (isChosen ? 0 : check.passed ? 2 : 1);
  const hits: { mark: Mark; start: number; end: number }[] = [];
  for (const [mark, passages] of finds.toSorted(([a], [b]) => rank(a) - rank(b))) {
    for (const [start, end] of passages?.ranges ?? [])
      if (hits.every((hit) => hit.end <= start || hit.start >= end)) hits.push({ mark, start, end });
  }
  const parts: ComponentChildren[] = [];
  let done = 0;
  for (const { mark, start, end } of hits.sort((a, b) => a.start - b.start)) {
    parts.push(text.slice(done, start), <mark class={tone([mark])}>{text.slice(start, end)}</mark>);
    done = end;
  }
  return (
    <div class={`plain ${tone(finds.flatMap(([mark, passages]) => (passages ? [] : [mark])))}`}>
      {parts}
      {text.slice(done)}
      {text === "" && <i>empty</i>}
    </div>
  );
}

export function Table({ event, marks }: { event: EventOf<"sql">; marks: Mark[] }): JSX.Element {
  const { query, rows, rowCount: total } = event;
  const cells = rows.map((row) => new Map(Object.entries(row ?? {})));
  const columns = inOrderOf(query, [...new Set(cells.flatMap((row) => [...row.keys()]))]);
  const places = cells.flatMap((row, index): Place[] => [
    { path: [`${index}`], text: "" },
    ...Array.from(row, ([column, cell]) => ({ path: [`${index}`, column], text: JSON.stringify(cell) })),
  ]);
  const isWhole = (total ?? 0) <= rows.length || rows.length === 0;
  // A cell is the least that is highlighted, so a path into one is followed no further.
  const found = locate(places, marks, isWhole).map((mark) =>
    mark.path.length > 1 ? { ...mark, missing: null } : mark,
  );
  const at = (...path: string[]): string =>
    tone(found.filter((mark) => mark.path.length === path.length && startsWith(path, mark.path)));
  if (rows.length === 0)
    return <div class={`plain ${tone(marks)}`}>{total ? `${count(total, "row")} changed` : "none"}</div>;
  return (
    <>
      <Scroller marks={marks} kind="block">
        <table class={at()}>
          <thead>
            <tr>
              <td />
              {columns.map((column) => (
                <th key={column}>{visible(column)}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {cells.map((row, index) => (
              <tr key={index} class={at(`${index}`)}>
                <th>{index}</th>
                {columns.map((column) => (
                  <td key={column} class={at(`${index}`, column)}>
                    <Cell value={row.get(column)} />
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
      <Missing found={found} isWhole={isWhole} />
      {!isWhole && (
        <p class="note cut">
          Cut after {rows.length} of {count(total ?? 0, "row")}. The test got them all.
        </p>
      )}
    </>
  );
}

/** The record has the columns in alphabetical order. A query that names them all tells their own. */
function inOrderOf(query: string, columns: string[]): string[] {
  const words = query.split(/[^\p{L}\d_]+/u);
  if (!columns.every((column) => words.includes(column))) return columns;
  return columns.toSorted((a, b) => words.indexOf(a) - words.indexOf(b));
}

function Cell({ value }: { value: unknown }): JSX.Element {
  if (value === null) return <i>null</i>;
  if (typeof value === "string") return <span>{visible(value)}</span>;
  return <span class="atom">{visible(JSON.stringify(value) ?? "")}</span>;
}

function Missing({ found, isWhole }: { found: Found[]; isWhole: boolean }): JSX.Element | null {
  const paths = found.flatMap(({ path, missing }) => (missing === null ? [] : [access([...path, missing])]));
  const sentence = isWhole ? "There is no" : "What was recorded has no";
  if (paths.length === 0) return null;
  return <p class="note">{`${sentence} ${[...new Set(paths)].slice(0, 5).join(", ")}.`}</p>;
}

/** Scrolls to the highlight that matters most, and moves nothing else. */
function Scroller({
  marks,
  kind,
  children,
}: {
  marks: Mark[];
  kind: string;
  children: ComponentChildren;
}): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const chosen = marks.find((mark) => mark.isChosen)?.check;
  useLayoutEffect(() => {
    const element = box.current;
    const ranks = [...CHOSEN_MARKS, ".mark.mark-failed", ".mark"];
    const target = ranks.map((rank) => element?.querySelector(rank)).find(Boolean);
    if (!element || !target) return;
    const [outer, inner] = [element.getBoundingClientRect(), target.getBoundingClientRect()];
    element.scrollTop += inner.top - outer.top - outer.height / 3;
    if (inner.right > outer.right || inner.left < outer.left)
      element.scrollLeft += inner.left - outer.left - 40;
  }, [chosen]);
  return (
    <div ref={box} class={`scrolls ${kind}`}>
      {children}
    </div>
  );
}
