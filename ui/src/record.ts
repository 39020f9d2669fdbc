/** The page's data, as `crates/timeline` stores it, and the way to read it. */

import type { AttachmentKind, Event, Failure } from "../../sdk/src/core/wire";
import type * as record from "./generated";

export type { Event, Failure, JsonValue, Location, Problem, Text } from "../../sdk/src/core/wire";
export type { CoveredFile, LogLine } from "./generated";

export type EventOf<Kind extends Event["kind"]> = Extract<Event, { kind: Kind }>;
export type Assertion = EventOf<"assertion"> & {
  /** The failure that it caused, which has its two values unabridged. */
  failure?: Failure;
};

/** An older record may lack any field. */
export interface Run extends Partial<Omit<record.RunRecord, "tests">> {
  tests: TestEntry[];
  /** The blocks of the scripts that play attachments. */
  players: Partial<Record<AttachmentKind, string>>;
}

/** Who loaded a file or ran a function: the boot, and tests by their ids. */
export type Covered = Pick<record.CoveredFile, "boot" | "tests">;

/** Those of a test's record, of which `Sure` are always there. */
type Fields<Sure extends keyof record.TestRecord, Others extends keyof record.TestRecord> = Pick<
  record.TestRecord,
  Sure
> &
  Partial<Pick<record.TestRecord, Others>>;

/** All that is known of a test until it is opened. */
export interface TestEntry
  extends Fields<"id" | "name" | "status", "group" | "parent" | "tags" | "durationMs" | "forkMs"> {
  /** The first line of its failure. */
  headline: string | null;
  file: string | null;
  /** By file: the lines of the test itself, of its failures, and of its ops and assertions. */
  lines: Record<string, number[]>;
  block: string;
}

export interface Test
  extends Fields<
    "durationMs" | "earlierErrors" | "events" | "logs" | "lines" | "omittedLines" | "unknownHosts",
    "location" | "reason" | "because" | "error" | "startedAt" | "traffic" | "changes"
  > {
  attachments: Attachment[];
}

export interface Attachment extends record.Attachment {
  block: string | null;
  note: string | null;
}

const parsed = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));

export async function readBytes(block: string): Promise<ArrayBuffer> {
  // The viewer starts while a large file is still being read.
  if (!document.getElementById(block)?.nextSibling) await parsed;
  const base64 = document.getElementById(block)?.textContent;
  if (!base64) throw new Error("the file is incomplete");
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
}

export async function readText(block: string): Promise<string> {
  return new TextDecoder().decode(await readBytes(block));
}

export async function readRun(): Promise<Run> {
  return JSON.parse(await readText("index"));
}

export async function readTest(entry: TestEntry): Promise<Test> {
  const lists = { earlierErrors: [], events: [], logs: [], lines: [], attachments: [], unknownHosts: [] };
  const test: Test = { ...lists, durationMs: 0, omittedLines: 0, ...JSON.parse(await readText(entry.block)) };
  const culprit = test.events.find((event) => event.seq === test.error?.seq);
  if (culprit?.kind === "assertion") Object.assign(culprit, { failure: test.error });
  return test;
}
