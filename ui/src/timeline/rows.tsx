/** The timeline's rows: an op, the assertions under it, and log lines. */

import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { headline } from "../headline";
import { Icon, StatusIcon } from "../icon";
import { Details } from "../payload/details";
import type { Assertion, Event, LogLine } from "../record";
import { linkTo } from "../route";
import type { Call } from "../traffic/calls";
import { OpTraffic } from "../traffic/rows";
import { access, count, duration, isAlarming, moment, oneLine, output, visible } from "../words";
import type { Item, Row } from "./arrange";

export interface View {
  testId: string;
  totalMs: number;
  selected: Event | undefined;
  /** By the `seq` of their op. */
  calls: Map<number, Call[]>;
  isOpen(row: Row): boolean;
  setOpen(rows: Row[], open: boolean): void;
  choose(seq: number, by: "click"): void;
  copyLink(seq: number): void;
}

const FIRST_CHECKS = 8;
const LAST_LINES = 3;

export function Items({ items, view }: { items: Item[]; view: View }): JSX.Element {
  return (
    <>
      {items.map((item, index) =>
        Array.isArray(item) ? (
          <Lines key={`lines ${index}`} lines={item} />
        ) : (
          <Op key={item.event.seq} row={item} view={view} />
        ),
      )}
    </>
  );
}

/** A test may have thousands of rows, so one is drawn again only when it can have changed. */
function Op({ row, view }: { row: Row; view: View }): JSX.Element {
  const { selected } = view;
  const isAffected =
    row.inner.length > 0 ||
    row.event.seq === 1 ||
    row.event === selected ||
    row.checks.some((check) => check === selected);
  return useMemo(() => <OpContent row={row} view={view} />, [row, view.isOpen(row), isAffected && view]);
}

function OpContent({ row, view }: { row: Row; view: View }): JSX.Element {
  const [allChecks, setAllChecks] = useState(false);
  const { event, checks, inner } = row;
  const open = view.isOpen(row);
  const calls = view.calls.get(event.seq) ?? [];
  const shown = checks.filter(
    (check, index) => allChecks || index < FIRST_CHECKS || !check.passed || check === view.selected,
  );
  return (
    <div class={`op ${event.kind}`}>
      {event.kind === "assertion" ? (
        <Check check={event} row={row} view={view} />
      ) : (
        <Head row={row} view={view} />
      )}
      {shown.map((check) => (
        <Check key={check.seq} check={check} row={row} view={view} />
      ))}
      {shown.length < checks.length && (
        <button type="button" class="link more" onClick={() => setAllChecks(true)}>
          {count(checks.length - shown.length, "more passed assertion")}
        </button>
      )}
      {open && (event.kind !== "step" || (event.error && inner.length === 0)) && (
        <Details event={event} checks={checks} selected={view.selected} />
      )}
      {calls.length > 0 && <OpTraffic calls={calls} isOpOpen={open} />}
      {open && inner.length > 0 && (
        <div class="inner">
          {event.kind === "poll" && <p class="note">The last attempt</p>}
          <Items items={inner} view={view} />
        </div>
      )}
    </div>
  );
}

function Head({ row, view }: { row: Row; view: View }): JSX.Element {
  const { event } = row;
  const { label, title, context, result, isBad } = headline(event);
  const share = (ms: number): string => `${Math.min(100, (100 * ms) / Math.max(view.totalMs, 1))}%`;
  const trouble = event.error !== null ? "threw" : event.durationMs === null ? "never ended" : null;
  return (
    <Frame event={event} row={row} view={view} isWrong={trouble !== null}>
      <time>{moment(event.startMs)}</time>
      <Icon name="chevron" />
      <span class="label">{label}</span>
      <span class="title one-line" title={title}>
        {title} {context && <span class="context">{context}</span>}
      </span>
      {result && <span class={`result ${isBad ? "bad" : ""}`}>{result}</span>}
      {trouble && <span class="result tone-failed">{trouble}</span>}
      <span class="span">
        <time>{event.durationMs !== null && duration(event.durationMs)}</time>
        <span class="track">
          <i
            style={{
              marginLeft: share(event.startMs),
              width: share(event.durationMs ?? view.totalMs - event.startMs),
            }}
          />
        </span>
      </span>
    </Frame>
  );
}

function Check({ check, row, view }: { check: Assertion; row: Row; view: View }): JSX.Element {
  const { passed, path, message, matcher, expected, actual } = check;
  const isAlone = row.event === check;
  // A value with no path has no other name.
  const subject = access(path) || (passed && isAlone && !message ? oneLine(actual ?? "") : "");
  return (
    <Frame event={check} row={row} view={view} isWrong={!passed}>
      <time>{isAlone && moment(check.startMs)}</time>
      <StatusIcon status={passed ? "passed" : "failed"} />
      <span class="title one-line">
        {message && <span class="words">{oneLine(message)} </span>}
        {subject && <span class="subject">{subject} </span>}
        <span class="matcher">{visible(matcher)}</span> {oneLine(expected ?? "")}
        {!passed && actual !== null && (
          <span class="got">
            <span class="matcher"> got</span> {oneLine(actual)}
          </span>
        )}
      </span>
    </Frame>
  );
}

interface FrameProps {
  event: Event;
  row: Row;
  view: View;
  isWrong: boolean;
  children: (JSX.Element | string | null | undefined)[];
}

function Frame({ event, row, view, isWrong, children }: FrameProps): JSX.Element {
  const isOwn = row.event === event;
  const isChosen = view.selected === event;
  const open = view.isOpen(row);
  const onClick = (click: MouseEvent): void => {
    const onChevron = (click.target as Element).closest(".chevron") !== null;
    view.setOpen([row], isOwn && (isChosen || onChevron) ? !open : true);
    view.choose(event.seq, "click");
  };
  const classes = ["row", event.kind === "assertion" && "check", !isOwn && "under", isWrong && "wrong"];
  return (
    <div class={classes.filter(Boolean).join(" ")} data-seq={event.seq} aria-current={isChosen || undefined}>
      <button
        type="button"
        aria-expanded={isOwn ? open : undefined}
        tabIndex={isChosen || (!view.selected && event.seq === 1) ? 0 : -1}
        onClick={onClick}
      >
        {children}
      </button>
      <a
        href={linkTo(view.testId, event.seq)}
        tabIndex={-1}
        aria-label="Copy a link to this event"
        title="Copy a link to this event (c)"
        onClick={() => view.copyLink(event.seq)}
      >
        <Icon name="link" />
      </a>
    </div>
  );
}

/** Of many lines, the alarming ones and the last few are shown at first. */
function Lines({ lines }: { lines: LogLine[] }): JSX.Element {
  const [whole, setWhole] = useState(false);
  const all = lines.map((line) => ({ ...line, text: output(line.text) }));
  const alarming = all.filter((line) => isAlarming(line.text));
  const kept = new Set([...alarming.slice(0, LAST_LINES), ...all.slice(-LAST_LINES)]);
  const shown = whole || all.length <= kept.size + 1 ? all : all.filter((line) => kept.has(line));
  return (
    <div class="lines">
      {shown.map((line, index) => (
        <p key={index} class={alarming.includes(line) ? "alarming" : ""}>
          <time>{moment(line.atMs)}</time>
          <b>{visible(line.service ?? "test")}</b>
          <span>{line.text}</span>
        </p>
      ))}
      {shown.length < all.length && (
        <button type="button" class="link more" onClick={() => setWhole(true)}>
          Show all {count(all.length, "line")}
        </button>
      )}
    </div>
  );
}
