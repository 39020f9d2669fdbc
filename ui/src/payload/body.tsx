/** A body, an output or a table of rows, with the checked parts highlighted. */

import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { EventOf, Text } from "../record";
import { access, count, output, visible } from "../words";
import { type Line, layOut, unquote } from "./layout";
import { type Found, locate, type Mark, type Place, startsWith, tone } from "./marks";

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
    marks.some((mark) => mark.path.length === 0 && needle(mark) !== "" && mark.check.actual?.startsWith('"'));
  const lines = useMemo(() => (isText ? null : layOut(text, truncated)), [text, truncated, isText]);
  const found = locate(lines?.filter((line) => !line.closes) ?? [], marks, !truncated);
  const isBlock = lines ? lines.length > 1 : text.length > 80 || text.trim().includes("\n");
  return (
    <>
      <Scroller marks={marks} kind={isBlock ? "block" : "inline"}>
        {lines ? (
          lines.map((line, index) => <Member key={index} line={line} found={found} />)
        ) : (
          <Plain text={text} marks={marks} />
        )}
      </Scroller>
      {lines && <Missing found={found} isWhole={!truncated} />}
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

function needle({ check: { matcher, expected } }: Mark): string {
  return /toContain|toMatch/.test(matcher) && expected ? output(unquote(expected)) : "";
}

/** Text has no paths, but what `toContain` looked for can be found in it. */
function Plain({ text, marks }: { text: string; marks: Mark[] }): JSX.Element {
  const shown = output(text).replace(/\n$/, "");
  const hits = marks.flatMap((mark) => {
    const wanted = needle(mark);
    const start = wanted ? shown.indexOf(wanted) : -1;
    return start < 0 ? [] : [{ mark, start, end: start + wanted.length }];
  });
  const parts: ComponentChildren[] = [];
  let done = 0;
  for (const { mark, start, end } of hits.sort((a, b) => a.start - b.start)) {
    if (start < done) continue;
    parts.push(shown.slice(done, start), <mark class={tone([mark])}>{shown.slice(start, end)}</mark>);
    done = end;
  }
  const ofTheWhole = marks.filter((mark) => !hits.some((hit) => hit.mark === mark));
  return (
    <div class={`plain ${tone(ofTheWhole)}`}>
      {parts}
      {shown.slice(done)}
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
    const ranks = [".mark.chosen", ".mark.mark-failed", ".mark"];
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
