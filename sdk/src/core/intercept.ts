/** Watches the calls of a function that is not ours. */

export type CallWatcher = (args: unknown[], self: unknown) => void;

/** Calls `watcher` before each call of a method, and leaves all else about it as it was. */
export function before(owner: object, key: PropertyKey, watcher: CallWatcher): void {
  const original = Reflect.get(owner, key);
  if (typeof original !== "function") return;
  const watched: object = new Proxy(original, {
    apply(target, self, args) {
      watcher(args, self);
      return Reflect.apply(target, self, args);
    },
    construct(target, args, actual) {
      watcher(args, undefined);
      return Reflect.construct(target, args, actual === watched ? target : actual);
    },
  });
  if (!Reflect.set(owner, key, watched)) Reflect.defineProperty(owner, key, { value: watched });
}

/** Shows `watcher` the result of each call, be it returned, promised or given to a callback. */
export function after(
  owner: object,
  key: string,
  watcher: (result: unknown, first: unknown, self: unknown) => void,
): void {
  const apply = (original: (...args: unknown[]) => unknown, self: unknown, args: unknown[]): unknown => {
    const see = (result: unknown): unknown => {
      watcher(result, args[0], self);
      return result;
    };
    const callback = args.at(-1);
    if (typeof callback === "function") {
      const seeing = (error: unknown, result: unknown): unknown =>
        error ? callback(error) : callback(error, see(result));
      return Reflect.apply(original, self, args.with(-1, seeing));
    }
    const result = Reflect.apply(original, self, args);
    return result instanceof Promise ? result.then(see) : see(result);
  };
  Reflect.set(owner, key, new Proxy(Reflect.get(owner, key), { apply }));
}
