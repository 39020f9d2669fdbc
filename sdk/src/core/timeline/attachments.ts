/** The attachments of the running test. */

import type { AttachmentKind } from "../wire";

/** Appends to one of the running test's files. */
export type Attach = (kind: AttachmentKind, name: string, bytes: Uint8Array | string) => void;

const KIB = 1024;
const MIB = 1024 * KIB;

/** Bytes of one file. */
const LIMITS: Record<AttachmentKind, number> = {
  replay: 16 * MIB,
  cast: 2 * MIB,
  screenshot: 8 * MIB,
  accessibility: 256 * KIB,
  console: 64 * KIB,
  requests: 64 * KIB,
};

export class TestFiles {
  /** Those of the running test. Null during a setup. */
  static current: TestFiles | null = null;
  readonly startedAt: number = performance.now();
  readonly #sizes = new Map<string, number>();
  #attach: Attach | null;

  constructor(attach: Attach) {
    this.#attach = attach;
  }

  isFull(kind: AttachmentKind, name: string): boolean {
    return (this.#sizes.get(`${kind} ${name}`) ?? 0) > LIMITS[kind];
  }

  /** The first piece that doesn't fit ends the file. `ending` puts a notice in the file's format. */
  append(
    kind: AttachmentKind,
    name: string,
    piece: Uint8Array | string,
    ending: (notice: string) => string | null = (notice) => `(${notice})\n`,
  ): void {
    if (this.isFull(kind, name)) return;
    const key = `${kind} ${name}`;
    const limit = LIMITS[kind];
    const size = (this.#sizes.get(key) ?? 0) + Buffer.byteLength(piece);
    this.#sizes.set(key, size);
    const shownLimit = limit < MIB ? `${limit / KIB} KiB` : `${limit / MIB} MiB`;
    const bytes = size <= limit ? piece : ending(`cut here, at the limit of ${shownLimit}`);
    if (bytes !== null) this.#attach?.(kind, name, bytes);
  }

  close(): void {
    this.#attach = null;
    TestFiles.current = null;
  }
}
