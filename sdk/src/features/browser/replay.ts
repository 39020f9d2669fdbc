/** One page's rrweb events, written to the running test's replay as they come. */

import { realMoments } from "../../core/clock/moves";
import type { TestFiles } from "../../core/timeline/attachments";
import type { Assets } from "./assets";
import { type EventData, Inliner } from "./inline";

/** rrweb's numbers for the types of event, and for the source of an incremental one. */
const FULL_SNAPSHOT = 2;
const INCREMENTAL = 3;
const META = 4;
const CUSTOM = 5;
const MUTATION = 0;

/** Characters of the events that are kept to show a page that can't be asked for a snapshot. */
const KEPT_LIMIT = 4 * 1024 * 1024;
/** Files come in bursts, and each late change may repeat a whole stylesheet. */
const BURST_MS = 30;
/** rrweb sends a pointer's positions twice a second, each with its age by the page's clock. */
const POINTER_BATCH_MS = 2000;

interface RecordedEvent {
  type: number;
  timestamp: number;
  data: EventData & { source?: number; testStart?: number; positions?: { timeOffset: number }[] };
}

export class ReplayWriter {
  #files: TestFiles | null = null;
  /** Whether the file has its first snapshot. */
  #begun = false;
  #inliner: Inliner;
  /** The last snapshot, and what came after it. */
  #kept: string[] = [];
  #keptSize = 0;
  #lastTimestamp = 0;
  #burst: Timer | undefined;

  constructor(
    private readonly name: string,
    private readonly assets: Assets,
  ) {
    this.#inliner = new Inliner(assets);
    assets.listeners.add(this.#assetArrived);
  }

  recordInto(files: TestFiles | null): void {
    this.#files = files;
    this.#begun = false;
    this.#lastTimestamp = 0;
  }

  receive(lines: string[]): void {
    const momentOf = realMoments();
    for (const line of lines) {
      const event: RecordedEvent = JSON.parse(line);
      if (event.type === META) {
        this.#kept = [];
        this.#keptSize = 0;
      }
      this.#keptSize += line.length;
      if (this.#keptSize <= KEPT_LIMIT) this.#kept.push(line);
      this.#write(event, momentOf(event.timestamp));
    }
  }

  /** Begins the file from what the page sent during earlier tests. */
  repeatLastState(): void {
    const moment = performance.now();
    for (const line of this.#kept) this.#write(JSON.parse(line), moment);
  }

  inlineLateAssets(): void {
    clearTimeout(this.#burst);
    this.#burst = undefined;
    const attributes = this.#begun ? this.#inliner.lateChanges() : [];
    if (attributes.length === 0) return;
    const data = { source: MUTATION, texts: [], removes: [], adds: [], attributes };
    // Dated like the event before it, so that a step which ends there is shown with its images.
    this.#append({ type: INCREMENTAL, data, timestamp: this.#lastTimestamp });
  }

  stopInlining(): void {
    this.inlineLateAssets();
    this.assets.listeners.delete(this.#assetArrived);
    this.#kept = [];
  }

  readonly #assetArrived = (): void => {
    this.#burst ??= setTimeout(() => this.inlineLateAssets(), BURST_MS);
  };

  /** The page's clock may jump, so the file's runs on from the test's start. `moment` is real time. */
  #write(event: RecordedEvent, moment: number): void {
    if (!this.#files || this.#files.isFull("replay", this.name)) return;
    const { startedAt, wallClockAtStart } = this.#files;
    // Rounding must not date an event after its arrival: the op that caused it may end just then.
    const sinceStart = Math.min(Math.round(moment - startedAt), Math.floor(performance.now() - startedAt));
    event.timestamp = Math.max(wallClockAtStart + sinceStart, this.#lastTimestamp);
    for (const position of event.data.positions ?? []) {
      if (position.timeOffset > 0 || position.timeOffset < -POINTER_BATCH_MS) position.timeOffset = 0;
    }
    if (event.type === META) {
      event.data.testStart = wallClockAtStart;
      this.inlineLateAssets();
      this.#inliner = new Inliner(this.assets);
      this.#begun = true;
    }
    if (!this.#begun) return;
    const isMutation = event.type === INCREMENTAL && event.data.source === MUTATION;
    if (isMutation || event.type === FULL_SNAPSHOT) this.#inliner.rewrite(event.data);
    this.#append(event);
  }

  #append(event: RecordedEvent): void {
    const { timestamp } = event;
    this.#lastTimestamp = timestamp;
    const ending = (payload: string): string =>
      `${JSON.stringify({ type: CUSTOM, data: { tag: "truncated", payload }, timestamp })}\n`;
    const parts = this.#inliner.write(event);
    this.#files?.append("replay", this.name, parts, ending);
  }
}
