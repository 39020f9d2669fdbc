/** What a wrapper knows: its raw value, the op that produced it, and the path read so far. */

/** An op, as far as a wrapper cares. */
export interface Origin {
  /** Its number in the running test's timeline, or null if it is not in that timeline. */
  readonly seq: number | null;
  /** Its result is the suite's own object, which a test may change. */
  readonly isWritable?: boolean;
}

export interface Link {
  readonly raw: unknown;
  readonly origin: Origin | null;
  readonly path: readonly string[];
}

const links = new WeakMap<object, Link>();

export function register<T extends object>(wrapper: T, link: Link): T {
  links.set(wrapper, link);
  return wrapper;
}

export function linkOf(value: unknown): Link | undefined {
  return links.get(value as object);
}

export function extend(link: Link, raw: unknown, ...steps: string[]): Link {
  return { raw, origin: link.origin, path: [...link.path, ...steps] };
}

/** Each stands for an object of a package, such as a page, and gives it once it exists. */
export const handles = new WeakMap<object, () => unknown>();

export function isHandle(value: unknown): boolean {
  return handles.has(value as object);
}

/** Null and undefined can't be wrapped, so the last one that was read is kept here. */
let note: Link | undefined;

export function setNote(link: Link | undefined): void {
  note = link;
}

/** The link of a value under assertion. It uses up the note. */
export function takeLink(value: unknown): Link | undefined {
  const noted = note;
  note = undefined;
  return linkOf(value) ?? (noted?.raw === value ? noted : undefined);
}
