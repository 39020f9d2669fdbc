/** The types of wrapped values. */

import type { AnyFunction } from "../objects";

declare const rawType: unique symbol;

/** Any wrapped value. `T` is what it wraps. */
export interface Provenanced<T = unknown> {
  readonly [rawType]: T;
}

/** Objects that are not looked into for wrappers. */
type Opaque = AnyFunction | Date | RegExp | Error | Response | Headers | URL | ArrayBuffer | ArrayBufferView;

type IsAny<T> = 0 extends 1 & T ? true : false;

/** `T` without any wrapper in it. */
export type Unwrap<T> =
  IsAny<T> extends true
    ? T
    : T extends Provenanced<infer Raw>
      ? Raw
      : T extends Opaque | ReadonlyMap<unknown, unknown> | ReadonlySet<unknown> | Promise<unknown>
        ? T
        : T extends object
          ? { [Key in keyof T]: Unwrap<T[Key]> }
          : T;

export type Wrapped<T> =
  IsAny<T> extends true
    ? T
    : unknown extends T
      ? Carrier<unknown>
      : // biome-ignore lint/suspicious/noConfusingVoidType: a callback may return void
        T extends null | undefined | void | AnyFunction | Provenanced
        ? T
        : T extends Response
          ? WrappedResponse
          : T extends readonly (infer Item)[]
            ? WrappedArray<Item>
            : T extends object
              ? WrappedObject<T>
              : Carrier<T>;

/** A value, or a wrapper around one. */
export type MaybeWrapped<T> = T | Provenanced<T>;

type Transformed<T> =
  IsAny<T> extends true ? T : T extends Promise<infer U> ? Promise<Wrapped<U>> : Wrapped<T>;

interface Transformable {
  // Typed by `this`, so that it can be called on a union such as `Wrapped<boolean>`.
  /** Maps the raw value and keeps the link to its op. */
  transform<Self, U>(this: Self, label: string, map: (raw: Unwrap<Self>) => U): Transformed<U>;
}

interface Wrapper<T> extends Provenanced<T>, Transformable {
  unwrap(): T;
}

/** A wrapped primitive. In the project's modules, conditions and comparisons see its value. */
export interface Carrier<T> extends Wrapper<T> {
  valueOf(): T;
  toString(): string;
  toJSON(): T;
  [Symbol.toPrimitive](hint?: string): T;
}

/** The names that `T` spells out, without those of an index signature. */
type NamedKeys<T> = keyof { [Key in keyof T as string extends Key ? never : Key]: unknown };

export type WrappedObject<T> = Provenanced<T> &
  ("unwrap" extends NamedKeys<T> ? unknown : { unwrap(): T }) &
  ("transform" extends NamedKeys<T> ? unknown : Transformable) & {
    readonly [Key in keyof T]: Wrapped<T[Key]>;
  };

type Callback<T, Result> = (item: T, index: number, items: T[]) => Result;
type Guard<T, Narrow extends T> = (item: T, index: number, items: T[]) => item is Narrow;

/** These hand raw items to their callbacks, and wrap their results. */
interface LinkedArrayMethods<T> {
  find<Narrow extends T>(predicate: Guard<T, Narrow>): Wrapped<Narrow> | undefined;
  find(predicate: Callback<T, unknown>): Wrapped<T> | undefined;
  findLast<Narrow extends T>(predicate: Guard<T, Narrow>): Wrapped<Narrow> | undefined;
  findLast(predicate: Callback<T, unknown>): Wrapped<T> | undefined;
  at(index: MaybeWrapped<number>): Wrapped<T> | undefined;
  map<U>(map: Callback<T, U>): WrappedArray<Unwrap<U>>;
  filter<Narrow extends T>(predicate: Guard<T, Narrow>): WrappedArray<Narrow>;
  filter(predicate: Callback<T, unknown>): WrappedArray<T>;
  slice(start?: MaybeWrapped<number>, end?: MaybeWrapped<number>): WrappedArray<T>;
  flat<Depth extends number = 1>(depth?: Depth): WrappedArray<FlatArray<T[], Depth>>;
  flatMap<U>(map: Callback<T, U | readonly U[]>): WrappedArray<Unwrap<U>>;
  concat(...items: MaybeWrapped<T | readonly T[]>[]): WrappedArray<T>;
  includes(item: MaybeWrapped<T>, from?: number): Carrier<boolean>;
  indexOf(item: MaybeWrapped<T>, from?: number): Carrier<number>;
  lastIndexOf(item: MaybeWrapped<T>, from?: number): Carrier<number>;
  findIndex(predicate: Callback<T, unknown>): Carrier<number>;
  findLastIndex(predicate: Callback<T, unknown>): Carrier<number>;
  some(predicate: Callback<T, unknown>): Carrier<boolean>;
  every(predicate: Callback<T, unknown>): Carrier<boolean>;
}

/** `length`, iteration and the methods that are not listed above are raw. */
export interface WrappedArray<T>
  extends Wrapper<T[]>,
    LinkedArrayMethods<T>,
    Omit<T[], keyof LinkedArrayMethods<T> | number | "length"> {
  readonly length: number;
  readonly [index: number]: Wrapped<T>;
}

type ResponseCarriers = "status" | "ok" | "statusText" | "url" | "redirected" | "type";

/** `headers`, `body` and the other readers are raw. */
export interface WrappedResponse
  extends Wrapper<Response>,
    Omit<Response, ResponseCarriers | "json" | "text" | "clone"> {
  readonly status: Carrier<number>;
  readonly ok: Carrier<boolean>;
  readonly statusText: Carrier<string>;
  readonly url: Carrier<string>;
  readonly redirected: Carrier<boolean>;
  readonly type: Carrier<Response["type"]>;
  // biome-ignore lint/suspicious/noExplicitAny: as in the web's own Response
  json<T = any>(): Promise<Wrapped<T>>;
  text(): Promise<Carrier<string>>;
  clone(): WrappedResponse;
}
