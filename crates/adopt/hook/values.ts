// Compares props with live attributes, and makes altered copies of them for probing a diff.
import type { Engine, Fields } from "./engine.ts";

/** The space keeps an altered name or URL from being some other, valid host. */
const MARK = " (forkspec probe)";

function isPlain(value: unknown): value is Fields {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

function mapFields(fields: Fields, change: (value: unknown) => unknown): Fields {
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, change(value)]));
}

export class Values {
  constructor(private readonly engine: Engine) {}

  /** Declared, resolved fields whose namesake in `live` differs. */
  changed(declared: Fields | undefined, live: Fields | undefined): string[] {
    if (declared == null || live == null) return [];
    return Object.entries(declared)
      .filter(([name, value]) => value !== undefined && Object.hasOwn(live, name))
      .filter(([name, value]) => this.engine.Diff.isResolved(value) && !this.same(value, live[name]))
      .map(([name]) => name)
      .sort();
  }

  /** Alchemy's own `deepEqual` takes any two sets, maps or URLs to be equal. */
  same(a: unknown, b: unknown): boolean {
    try {
      return Bun.deepEquals(this.revealed(a), this.revealed(b));
    } catch {
      // A cyclic value overflows the stack.
      return false;
    }
  }

  /** A live value as a prop would hold it: redacted exactly if the declared one is. */
  asProp(live: unknown, declared: unknown): unknown {
    const { Redacted } = this.engine;
    if (live == null || declared == null) return live;
    const content = Redacted.isRedacted(live) ? Redacted.value(live) : live;
    return Redacted.isRedacted(declared) ? Redacted.make(content) : content;
  }

  /** Copies of a value that each differ from it in one place, up to `limit` of them. */
  variants(value: unknown, limit: number): unknown[] {
    const found: unknown[] = [];
    for (const variant of this.everyVariant(value, new Set())) {
      if (found.push(variant) === limit) break;
    }
    return found;
  }

  private *everyVariant(value: unknown, above: ReadonlySet<unknown>): Generator<unknown> {
    if (above.has(value)) return;
    const { Redacted } = this.engine;
    const inner = (part: unknown): Generator<unknown> => this.everyVariant(part, new Set(above).add(value));
    if (Redacted.isRedacted(value)) {
      for (const variant of inner(Redacted.value(value))) yield Redacted.make(variant);
    } else if (Array.isArray(value)) {
      for (const [at, item] of value.entries()) {
        for (const variant of inner(item)) yield value.with(at, variant);
      }
      yield [...value, inner(value.at(-1)).next().value ?? MARK];
    } else if (isPlain(value)) {
      for (const [name, field] of Object.entries(value)) {
        for (const variant of inner(field)) yield { ...value, [name]: variant };
      }
      yield { ...value, [MARK]: MARK };
    } else if (typeof value === "string") yield value + MARK;
    else if (typeof value === "number") yield value === value + 1 ? 0 : value + 1;
    else if (typeof value === "bigint") yield value + 1n;
    else if (typeof value === "boolean") yield !value;
    else if (value instanceof Date) yield new Date(value.getTime() + 86_400_000);
    else yield MARK;
  }

  private revealed(value: unknown): unknown {
    const { Redacted } = this.engine;
    if (Redacted.isRedacted(value)) return this.revealed(Redacted.value(value));
    if (Array.isArray(value)) return value.map((item) => this.revealed(item));
    return isPlain(value) ? mapFields(value, (field) => this.revealed(field)) : value;
  }
}
