/** The type of `ctx.svc.<key>`. A result is wrapped, and still fits wherever the plain one does. */

import type { AnyFunction } from "../../core/objects";
import type { Carrier, MaybeWrapped, Provenanced, WrappedArray } from "../../core/provenance/types";

/** What is given as it is: wrapped already, a page, a stream, a client. */
type Kept =
  | null
  | undefined
  // biome-ignore lint/suspicious/noConfusingVoidType: a helper may return void
  | void
  | AnyFunction
  | Provenanced
  | PromiseLike<unknown>
  | AsyncIterable<unknown>
  | { unwrap: AnyFunction }
  | { on: AnyFunction }
  | { addEventListener: AnyFunction };

type Predicate<Item> = (item: Item, index: number, items: Item[]) => unknown;

/** These come before the array's own, whose results `expect` would refuse. */
interface ResultMethods<Item> {
  find<Narrow extends Item>(guard: (item: Item) => item is Narrow): HelperResult<Narrow> | undefined;
  find(predicate: Predicate<Item>): HelperResult<Item> | undefined;
  filter<Narrow extends Item>(guard: (item: Item) => item is Narrow): HelperResult<Narrow[]>;
  filter(predicate: Predicate<Item>): HelperResult<Item[]>;
  map<U>(map: (item: Item, index: number, items: Item[]) => U): HelperResult<U[]>;
  at(index: number): HelperResult<Item> | undefined;
  slice(start?: number, end?: number): HelperResult<Item[]>;
  includes(item: MaybeWrapped<Item>, from?: number): HelperResult<boolean>;
  some(predicate: Predicate<Item>): HelperResult<boolean>;
  readonly [index: number]: HelperResult<Item>;
}

export type HelperResult<T> = unknown extends T
  ? T
  : T extends Kept
    ? T
    : T extends readonly (infer Item)[]
      ? ResultMethods<Item> & T & WrappedArray<Item>
      : T extends object
        ? { [Key in keyof T]: HelperResult<T[Key]> } & T & Carrier<T>
        : T & Carrier<T>;

type Outcome<Result> = 0 extends 1 & Result
  ? Result
  : Result extends Promise<infer Value>
    ? Promise<Value> extends Result
      ? Promise<HelperResult<Value>>
      : PromiseLike<HelperResult<Value>> & Result
    : HelperResult<Result>;

/** One signature can't stand for a generic or overloaded function, so such a one keeps its type. */
type Helper<Code> = Code extends (...args: infer Args) => infer Result
  ? ((...args: Args) => Result) extends Code
    ? (...args: { [Index in keyof Args]: MaybeWrapped<Args[Index]> }) => Outcome<Result>
    : Code
  : Code;

/** A getter without a setter is. */
type IsReadonly<T, Key extends keyof T> =
  (<U>() => U extends Pick<T, Key> ? 1 : 2) extends <U>() => U extends Readonly<Pick<T, Key>> ? 1 : 2
    ? true
    : false;

type Members<T> = {
  [Key in keyof T]: [Extract<T[Key][keyof T[Key]] | T[Key], AnyFunction>] extends [never]
    ? Data<T, Key>
    : T[Key] extends string | number | boolean | bigint | readonly unknown[]
      ? Data<T, Key>
      : ServiceHelpers<T[Key]>;
};

type Data<T, Key extends keyof T> = IsReadonly<T, Key> extends true ? HelperResult<T[Key]> : T[Key];

/** Given what a service's `helpers` returns. */
export type ServiceHelpers<T> = unknown extends T
  ? T
  : T extends AnyFunction
    ? Helper<T>
    : T extends Provenanced | { unwrap: AnyFunction }
      ? T
      : T extends object
        ? { [Key in keyof T]: T[Key] } extends T
          ? Members<T>
          : Members<T> & T
        : T;
