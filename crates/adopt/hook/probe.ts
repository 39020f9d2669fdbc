// Tests whether an adopted row's `noop` means anything. The planner hands that row's diff the
// declaration as its recorded props, so a diff that compares the two says `noop` whatever is live.
import type { DiffInput, Fields } from "./engine.ts";
import type { Values } from "./values.ts";
import type { DiffAnswer, Question } from "./watch.ts";

type Steps<A> = Generator<unknown, A, unknown>;

/** A prop with more parts than this counts as unchecked, instead of costing a call for each. */
const MOST_VARIANTS = 64;

export interface Findings {
  readonly recheck?: DiffAnswer;
  /** Present when the `noop` proves nothing, with the fields to blame, if it is only some. */
  readonly blind?: string[];
}

function objects(answer: DiffAnswer): boolean {
  return answer === "update" || answer === "replace";
}

/** Leaves out what libraries look for on any object. */
function isPropName(name: PropertyKey): name is string {
  if (typeof name !== "string" || name in Object.prototype) return false;
  return !name.startsWith("~") && !["toJSON", "then", "_tag"].includes(name);
}

export class Probe {
  private readonly declared: Fields;

  constructor(
    private readonly values: Values,
    private readonly question: Question,
    private readonly live: Fields,
  ) {
    this.declared = question.input.news ?? {};
  }

  *run(changed: readonly string[]): Steps<Findings> {
    const consulted = new Set<string>();
    const attributes = new Set<string>();
    const olds = this.withLive(changed);
    const answer = yield* this.question.diff({
      olds: this.noting(olds, consulted),
      output: this.noting({ ...this.live }, attributes),
    });
    const recheck = changed.length > 0 ? answer : undefined;
    if (answer !== "noop") return recheck ? { recheck } : { blind: [] };
    if (!(yield* this.looksAtLiveObject(attributes))) return { recheck, blind: [] };
    const blind: string[] = [];
    for (const name of [...consulted].sort()) {
      if (!(yield* this.isAccountedFor(name))) blind.push(name);
    }
    if (blind.length === 0 && !(yield* this.comparesWholeRecord(olds))) return { recheck };
    // Any other name came from the provider's code, which might have made it from a value.
    const isField = (name: string): boolean => Object.hasOwn({ ...this.declared, ...this.live }, name);
    return { recheck, blind: blind.filter(isField) };
  }

  /** The same fields, noting which of them the diff consults, or looks for. */
  private noting(fields: Fields, consulted: Set<string>): Fields {
    const note = (name: PropertyKey): void => {
      if (isPropName(name)) consulted.add(name);
    };
    return new Proxy(fields, {
      get: (target, name) => {
        note(name);
        return Reflect.get(target, name);
      },
      has: (target, name) => {
        note(name);
        return Reflect.has(target, name);
      },
      // Comparing all recorded props would take in any that the live object has, too.
      ownKeys: (target) => {
        for (const name of Object.keys({ ...target, ...this.live })) note(name);
        return Reflect.ownKeys(target);
      },
    });
  }

  private withLive(names: readonly string[]): Fields {
    const asProp = (name: string): unknown => this.values.asProp(this.live[name], this.declared[name]);
    return { ...this.declared, ...Object.fromEntries(names.map((name) => [name, asProp(name)])) };
  }

  /** Then it takes every undeclared prop to be unset, including any that the read doesn't report. */
  private *comparesWholeRecord(olds: Fields): Steps<boolean> {
    return (yield* this.question.diff({ olds: { ...olds, forkspecProbe: true } })) !== "noop";
  }

  /** Attributes go first: unlike props, they seldom decide where a provider connects to. */
  private *looksAtLiveObject(attributes: Iterable<string>): Steps<boolean> {
    for (const name of attributes) {
      if (yield* this.noticesAttribute(name)) return true;
    }
    // A diff that fetches the object itself ignores the attributes that it is given.
    const names = Object.keys(this.declared).filter((name) => this.declared[name] !== undefined);
    const rank = (name: string): number => (typeof this.declared[name] === "string" ? 0 : 1);
    for (const name of names.sort((a, b) => rank(a) - rank(b))) {
      const [variant] = this.values.variants(this.declared[name], 1);
      if (objects(yield* this.question.diff(this.redeclared(name, variant)))) return true;
    }
    return false;
  }

  private *noticesAttribute(name: string): Steps<boolean> {
    const [variant] = this.values.variants(this.live[name], 1);
    return objects(yield* this.question.diff({ output: { ...this.live, [name]: variant } }));
  }

  /** Recorded and declared alike, so only a look at the live object can tell the difference. */
  private redeclared(name: string, value: unknown): Pick<DiffInput, "olds" | "news"> {
    const props = { ...this.declared, [name]: value };
    return { olds: props, news: props };
  }

  /** Whether something other than its record vouches for a prop that the diff consults. */
  private *isAccountedFor(name: string): Steps<boolean> {
    const hasNamesake = Object.hasOwn(this.live, name);
    if (this.declared[name] !== undefined) {
      return hasNamesake || (yield* this.isComparedUnderAnotherName(name));
    }
    // The deploy may reset a live value that is not declared.
    if (!hasNamesake) return false;
    if ((yield* this.question.diff({ olds: this.withLive([name]) })) === "noop") return true;
    return yield* this.noticesAttribute(name);
  }

  private *isComparedUnderAnotherName(name: string): Steps<boolean> {
    const variants = this.values.variants(this.declared[name], MOST_VARIANTS + 1);
    if (variants.length > MOST_VARIANTS) return false;
    let isCompared = false;
    for (const variant of variants) {
      const { olds, news } = this.redeclared(name, variant);
      if (objects(yield* this.question.diff({ olds, news })) || (yield* this.findsNothingBy(olds))) {
        isCompared = true;
        continue;
      }
      // A part that the diff ignores is one that the provider doesn't manage.
      const answers = [yield* this.question.diff({ olds }), yield* this.question.diff({ news })];
      if (answers.some((answer) => answer !== "noop")) return false;
    }
    return isCompared;
  }

  /** A prop that picks the object out matches it, or the read wouldn't have found it. */
  private *findsNothingBy(olds: Fields | undefined): Steps<boolean> {
    return (yield* this.question.read({ olds, output: undefined })).answer === "absent";
  }
}
