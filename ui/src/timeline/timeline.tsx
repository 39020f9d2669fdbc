/** A test's ops in order: which are unfolded, which is chosen, and the keys that move among them. */

import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { copy } from "../clipboard";
import { EVENT_LIMIT } from "../generated";
import { useKeys, useSetting } from "../hooks";
import type { Event, Test } from "../record";
import { goToEvent, linkTo, type Route } from "../route";
import { callsByOp } from "../traffic/calls";
import { OpTraffic, TrafficNotes } from "../traffic/rows";
import { count, output, visible } from "../words";
import { arrange, type Row } from "./arrange";
import { holdInView, revealHighlight } from "./reveal";
import { Items, type View } from "./rows";

interface Props {
  test: Test;
  testId: string;
  route: Route;
  selected: Event | undefined;
  culprit: Event | undefined;
}

export function Timeline({ test, testId, route, selected, culprit }: Props): JSX.Element {
  const [logs, setLogs] = useSetting("logs", "shown");
  const switchLogs = (): void => setLogs(logs === "shown" ? "hidden" : "shown");
  const { items, rows } = useMemo(
    () => arrange(test.events, logs === "shown" ? test.lines : []),
    [test, logs],
  );
  const calls = useMemo(() => callsByOp(test.traffic?.exchanges ?? []), [test]);
  const early = calls.get(0) ?? [];
  const [folds, setFolds] = useState(new Map<number, boolean>());
  const [copied, setCopied] = useState<{ seq: number | undefined; link: string; isDone: boolean }>();
  const list = useRef<HTMLDivElement>(null);
  /** How the chosen event was reached. A link or a failure unfolds all that it takes to see it. */
  const cause = useRef<"link" | "key" | "click">("link");
  /** The last link whose event has been unfolded. Only then is it known how far to scroll. */
  const [unfolded, setUnfolded] = useState<Route>();

  const isOpen = ({ event }: Row): boolean =>
    folds.get(event.seq) ?? (event.kind === "step" || event.kind === "traffic");
  const setOpen = (changed: Row[], open: boolean): void =>
    setFolds((old) => new Map([...old, ...changed.map(({ event }) => [event.seq, open] as const)]));
  const choose = (seq: number, by: "key" | "click"): void => {
    cause.current = by;
    goToEvent(testId, seq);
  };
  const current = rows.get(selected?.seq ?? 0);

  useLayoutEffect(() => {
    const by = cause.current;
    cause.current = "link";
    setCopied((old) => (old?.seq === selected?.seq ? old : undefined));
    if (by !== "link" && list.current) revealHighlight(list.current);
    if (by !== "link" || !current) return;
    const last = current.event.kind === "poll" ? current.inner.at(-1) : undefined;
    const path = last && !Array.isArray(last) ? [last] : [];
    for (let row: Row | null = current; row; row = row.parent) path.push(row);
    setOpen(path, true);
    setUnfolded(route);
  }, [route]);
  useLayoutEffect(() => (unfolded && list.current ? holdInView(list.current) : undefined), [unfolded]);

  const move = (step: number): void => {
    const shown = [...(list.current?.querySelectorAll<HTMLElement>("[data-seq]") ?? [])];
    const next = shown[shown.findIndex((row) => row.hasAttribute("aria-current")) + step];
    if (next) choose(Number(next.dataset.seq), "key");
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
  };
  const fold = (): void => {
    if (current && isOpen(current)) setOpen([current], false);
    else if (current?.parent) choose(current.parent.event.seq, "key");
  };
  const copyLink = async (seq: number | undefined): Promise<void> => {
    const link = new URL(linkTo(testId, seq), location.href).href;
    setCopied({ seq, link, isDone: await copy(link) });
  };
  useKeys({
    j: () => move(1),
    k: () => move(-1),
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    ArrowRight: () => current && setOpen([current], true),
    ArrowLeft: fold,
    Enter: () => current && setOpen([current], !isOpen(current)),
    e: () => culprit && goToEvent(testId, culprit.seq),
    c: () => copyLink(selected?.seq),
    l: switchLogs,
  });

  const view: View = { testId, totalMs: test.durationMs, selected, calls, isOpen, setOpen, choose, copyLink };
  const assertions = test.events.filter((event) => event.kind === "assertion").length;
  return (
    <section class="timeline" aria-label="Timeline">
      <header>
        <h2>Timeline</h2>
        <span class="facts">
          {count(test.events.length - assertions, "op")} · {count(assertions, "assertion")}
        </span>
        <output>{copied?.isDone && "Link copied"}</output>
        {test.lines.length > 0 && (
          <button
            type="button"
            aria-pressed={logs === "shown"}
            title="Show or hide log lines (l)"
            onClick={switchLogs}
          >
            Logs
          </button>
        )}
      </header>
      {copied && !copied.isDone && (
        <p class="notice uncopied" role="alert">
          The browser refused to copy the link. Copy it from here: <code>{copied.link}</code>
        </p>
      )}
      <div class="rows" ref={list}>
        {route.event !== null && !rows.has(route.event) && (
          <p class="notice">The link names event {route.event}, which this test doesn't have.</p>
        )}
        {test.events.length >= EVENT_LIMIT && (
          <p class="notice">
            Cut at {count(EVENT_LIMIT, "event")}: after those, only failures were recorded.
          </p>
        )}
        {test.omittedLines > 0 && logs === "shown" && (
          <p class="note">
            Only the last log lines are here: {count(test.omittedLines, "earlier line")} left out.
          </p>
        )}
        {test.events.length === 0 && <p class="note">This test made no ops and no assertions.</p>}
        {early.length > 0 && <OpTraffic calls={early} isOpOpen={test.events.length === 0} />}
        <Items items={items} view={view} />
        {test.traffic && <TrafficNotes traffic={test.traffic} />}
        {test.logs.map(({ service, lines, omitted, path }) => (
          <details key={service} class="service-log">
            <summary>
              Log of {visible(service ?? "the test")}
              <span class="facts">
                {omitted > 0 && "the last "}
                {count(lines.length, "line")}
                {path && ` · all in ${visible(path)}`}
              </span>
            </summary>
            <pre>{output(lines.join("\n"))}</pre>
          </details>
        ))}
      </div>
    </section>
  );
}
