/** The page's data, as `crates/timeline` stores it, and the way to read it. */

import type { AttachmentKind, Event, Failure, Location, Problem } from "../../sdk/src/wire";

export type { Event, Failure, JsonValue, Location, Problem, Text } from "../../sdk/src/wire";

export type EventOf<Kind extends Event["kind"]> = Extract<Event, { kind: Kind }>;
export type Assertion = EventOf<"assertion">;

export interface Run {
  engine?: string;
  environment?: string | null;
  exitCode?: number;
  durationMs?: number;
  error?: Problem | null;
  warnings?: Problem[];
  notes?: string[];
  coverage?: CoveredFile[];
  tests: TestEntry[];
  /** The blocks of the scripts that play attachments. */
  players: Partial<Record<AttachmentKind, string>>;
}

/** Who loaded a file or ran a function: the boot, and tests by their ids. */
export interface Covered {
  boot: boolean;
  tests: string[];
}

export interface CoveredFile extends Covered {
  path: string;
  functions: (Covered & { name: string; line: number })[];
}

/** All that is known of a test until it is opened. */
export interface TestEntry {
  id: string;
  name: string;
  status: string;
  group?: string[];
  parent?: string | null;
  tags?: string[];
  durationMs?: number;
  forkMs?: number | null;
  /** The first line of its failure. */
  headline: string | null;
  file: string | null;
  block: string;
}

export interface Test {
  location?: Location | null;
  reason?: string | null;
  because?: string | null;
  error?: Failure | null;
  startedAt?: number | null;
  durationMs: number;
  earlierErrors: Failure[];
  events: Event[];
  logs: { service: string | null; lines: string[]; omitted: number; path: string | null }[];
  lines: LogLine[];
  omittedLines: number;
  attachments: Attachment[];
  unknownHosts: { service: string | null; hostname: string }[];
}

export interface LogLine {
  service: string | null;
  atMs: number;
  text: string;
}

export interface Attachment {
  kind: AttachmentKind;
  name: string;
  path: string;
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
  return { ...lists, durationMs: 0, omittedLines: 0, ...JSON.parse(await readText(entry.block)) };
}
