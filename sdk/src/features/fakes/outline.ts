/** Finds the calls in a cassette's bytes, so that each can be parsed alone and then forgotten. */

import { CASSETTE_DEEPEST } from "../../core/wire";

export type Span = readonly [start: number, end: number];

export interface Outline {
  /** Where it first is nested deeper than `CASSETTE_DEEPEST`. The search ends there. */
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
      if (++depth > CASSETTE_DEEPEST) return { tooDeep: at, spans };
      if (depth === 3) start = at;
    } else if ((byte === CLOSE || byte === CLOSE_LIST) && depth-- === 3 && bytes[start] === OPEN) {
      spans.push([start, at + 1]);
    }
  }
  return { tooDeep: null, spans };
}

/** The text with `{"span":N}` in place of each span. */
export function skeleton(bytes: Buffer, spans: readonly Span[]): string {
  const text = (index: number, end?: number): Buffer => bytes.subarray(spans[index - 1]?.[1] ?? 0, end);
  const pieces = spans.flatMap(([start], index) => [text(index, start), Buffer.from(`{"span":${index}}`)]);
  return new TextDecoder().decode(Buffer.concat([...pieces, text(spans.length)]));
}
