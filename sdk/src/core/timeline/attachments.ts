/** The attachments of the running test. */

import { runner } from "../runner";
import type { AttachmentKind, ShownText } from "../wire";

/** Bytes that a file has already. */
export interface Repetition {
  start: number;
  length: number;
}

/** The texts on a picture of a page, just before and just after it was taken. */
export type Shown = [ShownText[], ShownText[]];

type Bytes = Uint8Array | string;

/** Appends to one of the running test's files. */
export type Attach = (kind: AttachmentKind, name: string, bytes: Bytes | Repetition) => void;

const KIB = 1024;
const MIB = 1024 * KIB;

/** Bytes of a picture, or of a file that a test attaches. */
export const FILE_LIMIT: number = 8 * MIB;

/** Bytes of one file. */
const LIMITS: Record<AttachmentKind, number> = {
  replay: 16 * MIB,
  cast: 2 * MIB,
  screenshot: FILE_LIMIT,
  comparison: FILE_LIMIT,
  attached: FILE_LIMIT,
  accessibility: 256 * KIB,
  console: 64 * KIB,
  requests: 64 * KIB,
};

export class TestFiles {
  /** Those of the running test. Null during a setup. */
  static current: TestFiles | null = null;
  readonly startedAt: number = performance.now();
  readonly wallClockAtStart: number = Date.now();
  readonly #sizes = new Map<string, number>();
  /** Where each file has each of its parts. */
  readonly #starts = new Map<string, WeakMap<Uint8Array, number>>();
  #attach: Attach | null;

  constructor(attach: Attach) {
    this.#attach = attach;
  }

  isFull(kind: AttachmentKind, name: string): boolean {
    return (this.#sizes.get(`${kind} ${name}`) ?? 0) > LIMITS[kind];
  }

  /** `name`, with a number before its `ending` if the test has such a file already. */
  freeName(kind: AttachmentKind, name: string, ending: string = name.slice(name.lastIndexOf("."))): string {
    let free = name;
    for (let number = 2; this.#sizes.has(`${kind} ${free}`); number++)
      free = `${name.slice(0, -ending.length)} (${number})${ending}`;
    return free;
  }

  /** A whole file. A picture of a page comes with its texts. */
  add(kind: AttachmentKind, name: string, bytes: Uint8Array, texts?: Shown): void {
    if (!this.#attach) return;
    if (texts) runner.send({ type: "shown", name, texts });
    this.append(kind, name, bytes, () => null);
  }

  /**
   * The first piece that doesn't fit ends the file. `ending` puts a notice in the file's format.
   * A piece may be in parts, of which an array of bytes is sent only once, and so must never change.
   */
  append(
    kind: AttachmentKind,
    name: string,
    piece: Bytes | readonly Bytes[],
    ending: (notice: string) => string | null = (notice) => `(${notice})\n`,
  ): void {
    if (this.isFull(kind, name)) return;
    const key = `${kind} ${name}`;
    const limit = LIMITS[kind];
    const parts: readonly Bytes[] = Array.isArray(piece) ? piece : [piece];
    let start = this.#sizes.get(key) ?? 0;
    const size = parts.reduce((sum, part) => sum + Buffer.byteLength(part), start);
    this.#sizes.set(key, size);
    if (size > limit) {
      const notice = ending(
        `cut here, at the limit of ${limit < MIB ? `${limit / KIB} KiB` : `${limit / MIB} MiB`}`,
      );
      if (notice !== null) this.#attach?.(kind, name, notice);
      return;
    }
    const starts = this.#starts.get(key) ?? new WeakMap<Uint8Array, number>();
    this.#starts.set(key, starts);
    for (const part of parts) {
      const length = Buffer.byteLength(part);
      const earlier = typeof part === "string" ? undefined : starts.get(part);
      if (typeof part !== "string" && parts === piece) starts.set(part, start);
      this.#attach?.(kind, name, earlier === undefined ? part : { start: earlier, length });
      start += length;
    }
  }

  close(): void {
    this.#attach = null;
    TestFiles.current = null;
  }
}
