/** Rewriting keeps every line in its place, but moves columns. This moves them back. */

/** Text to put before the character at an offset. It never holds a line break. */
export type Insertion = [offset: number, text: string];

interface Shift {
  /** Of the insertion, in the source. */
  column: number;
  length: number;
  /** What a place within the inserted text stands for. */
  meant: number;
}

/** By path, then by line. */
const shifts = new Map<string, Map<number, Shift[]>>();

export function noteInsertions(path: string, source: string, insertions: readonly Insertion[]): void {
  const byLine = new Map<number, Shift[]>();
  const starts = [0, ...source.matchAll(/\r\n?|[\n\u2028\u2029]/g).map((end) => end.index + end[0].length)];
  let line = 1;
  for (const [offset, text] of insertions) {
    while (offset >= (starts[line] ?? Number.POSITIVE_INFINITY)) line++;
    const column = offset - (starts[line - 1] ?? 0) + 1;
    // Where Bun now blames a helper's closing parenthesis, it would have blamed the name before it.
    let name = 0;
    while (text.startsWith(")") && /[\w$]/.test(source[offset - name - 1] ?? "")) name++;
    const onLine = byLine.get(line) ?? [];
    onLine.push({ column, length: text.length, meant: column - name });
    byLine.set(line, onLine);
  }
  shifts.set(path, byLine);
}

export function sourceColumn(path: string, line: number, rewritten: number): number {
  let rest = rewritten;
  for (const { column, length, meant } of shifts.get(path)?.get(line) ?? []) {
    if (rest < column) break;
    if (rest < column + length) return meant;
    rest -= length;
  }
  return rest;
}
