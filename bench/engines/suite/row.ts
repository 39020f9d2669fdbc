/** One test of the shape. The driver writes a list of these to `shape.json`. */
export interface Row {
  /** The index of an earlier row. */
  parent: number | null;
  queries: number;
}
