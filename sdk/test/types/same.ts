type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

/** `typeOf(value).is<T>()` compiles only if the value's type is exactly `T`. */
export declare function typeOf<Actual>(value: Actual): {
  is<Expected>(...mismatch: Same<Actual, Expected> extends true ? [] : [actual: Actual]): void;
};

// @ts-expect-error a wider type is not the same
typeOf(1 as number).is<number | string>();
// @ts-expect-error nor is any
typeOf(JSON.parse("")).is<number>();
