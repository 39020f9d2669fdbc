/**
 * A page, from its rrweb events. The replayer builds it in a frame that may run no script, and the
 * frame inherits the timeline's policy, which lets nothing be fetched.
 */

import { Replayer } from "@rrweb/replay";
import { jsonLines, register, type Screen } from "./screen";

interface Recorded {
  type: number;
  timestamp: number;
  data: {
    href?: string;
    source?: number;
    type?: number;
    id?: number;
    userTriggered?: boolean;
    tag?: string;
    payload?: unknown;
    testStart?: number;
  };
}

const [FULL_SNAPSHOT, CHANGE, META] = [2, 3, 4];
const [POINTER, INPUT, MEDIA] = [2, 5, 7];
const CLICK = 2;
const TARGET = "data-forkspec-target";

register("replay", (root, recording, startedAt): Screen => {
  const events = jsonLines<Recorded>(recording, disarm).filter(
    (event) => event.data && event.timestamp && event.data.source !== MEDIA,
  );
  // A seek to just after a page's address, but before its content, would show the page before.
  events.forEach((event, index) => {
    const next = events[index + 1];
    if (event.type === META && next?.type === FULL_SNAPSHOT) event.timestamp = next.timestamp;
  });
  events.sort((a, b) => a.timestamp - b.timestamp);
  const first = events.find((event) => event.type === FULL_SNAPSHOT)?.timestamp;
  if (first === undefined || events.length < 2) throw new Error("it has no snapshot of the page");
  // A fork may have a clock of its own. Older recordings are all by the host's.
  const zero = events.find((event) => event.type === META)?.data.testStart ?? startedAt ?? first;
  const until = (ms: number): Recorded[] =>
    events.filter((event) => event.timestamp <= Math.max(first, zero + ms));

  const replayer = new Replayer(events as ConstructorParameters<typeof Replayer>[0], {
    root,
    mouseTail: false,
    triggerFocus: false,
    showWarning: false,
    useVirtualDom: false,
    // A paused page would stay at the first frame of whatever fades in.
    pauseAnimation: false,
    insertStyleRules: [
      "*, ::before, ::after { animation-duration: 0s !important; transition: none !important }",
      `[${TARGET}] { outline: 3px solid #6366f1 !important; outline-offset: 2px !important }`,
    ],
  });
  replayer.iframe.title = "The replayed page";
  replayer.iframe.inert = true;
  const ending = events.findLast((event) => event.data.tag === "truncated");
  let shown: Recorded | undefined;
  let target: Element | undefined;
  return {
    span: [first - zero, (events.at(-1)?.timestamp ?? first) - zero],
    note: ending && `This replay is ${ending.data.payload}.`.replace("cut here, at", "cut at"),
    show(ms, sinceMs) {
      const past = until(ms);
      if (past.at(-1) !== shown) {
        shown = past.at(-1);
        replayer.pause((shown?.timestamp ?? first) - replayer.getMetaData().startTime + 0.5);
      }
      target?.removeAttribute(TARGET);
      const ofThisPage = past.slice(past.findLastIndex((event) => event.type === FULL_SNAPSHOT));
      const action = actionAmong(ofThisPage.filter((event) => event.timestamp >= zero + sinceMs));
      const node = action && replayer.getMirror().getNode(action.data.id ?? -1);
      target = node && node.nodeType === Node.ELEMENT_NODE ? (node as Element) : undefined;
      target?.setAttribute(TARGET, "");
    },
    address: (ms) => until(ms).findLast((event) => event.type === META)?.data.href ?? null,
    close: () => replayer.destroy(),
  };
});

/** What the test itself did. The page may then fill other fields, and a radio button clears its group. */
function actionAmong(events: Recorded[]): Recorded | undefined {
  const changes = events.filter((event) => event.type === CHANGE);
  const inputs = changes.filter(({ data }) => data.source === INPUT);
  const click = changes.find(({ data }) => data.source === POINTER && data.type === CLICK);
  return click ?? inputs.find(({ data }) => data.userTriggered) ?? inputs[0];
}

/** A policy doesn't stop a browser from connecting ahead to a link or a frame, so none is left. */
function disarm(key: string, value: unknown): unknown {
  if (key !== "attributes" || typeof value !== "object" || !value || Array.isArray(value)) return value;
  const kept = Object.entries(value).flatMap(([name, text]) => {
    if (/^(srcdoc|http-equiv|auto(focus|play)|rr_mediaState|ping|(image)?srcset|on.*)$/i.test(name))
      return [];
    const isAddress = /^(src|(xlink:)?href|data|poster|background)$/i.test(name) && typeof text === "string";
    if (!isAddress || /^(#|data:)/.test(text)) return [[name, text]];
    return name === "href" ? [[name, "data:,"]] : [];
  });
  return Object.fromEntries(kept);
}
