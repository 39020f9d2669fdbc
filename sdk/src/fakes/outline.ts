/** Finds the calls in a cassette's bytes, so that each can be parsed alone and then forgotten. */

/** crates/cassette/src/limits.rs has the same limit. */
export const DEEPEST = 120;

export type Span = readonly [start: number, end: number];

export interface Outline {
  /** Where it first is nested deeper than `DEEPEST`. The search ends there. */
  tooDeep: number | null;
  /** The objects that are two levels below the top, as calls are. */
  spans: Span[];
}

const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN, CLOSE] = Buffer.from('"\\[]{}');

/** It doesn't check that the bytes are JSON. */
export function outline(bytes: Buffer): Outline {
  const spans: Span[] = [];
  let depth = 0;
  let start = 0;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) {
      for (at++; at < bytes.length && bytes[at] !== QUOTE; at++) if (bytes[at] === BACKSLASH) at++;
    } else if (byte === OPEN || byte === OPEN_LIST) {
      if (++depth > DEEPEST) return { tooDeep: at, spans };
      if (depth === 3) start = at;
    } else if ((byte === CLOSE || byte === CLOSE_LIST) && depth-- === 3 && bytes[start] === OPEN) {
      spans.push([start, at + 1]);
    }
  }
  return { tooDeep: null, spans };
}

/** The text with `{"span":N}` in place of each span. */
export function skeleton(bytes: Buffer, spans: readonly Span[]): string {
  const before = spans.map(([start], index) => {
    return `${bytes.toString("utf8", spans[index - 1]?.[1] ?? 0, start)}{"span":${index}}`;
  });
  return before.join("") + bytes.toString("utf8", spans.at(-1)?.[1] ?? 0);
}
