/** Makes a call for rewritten code. Only a function that understands wrapped values gets them. */

import type { AnyFunction } from "../objects";
import { authorOf, noteBound } from "../provenance/functions";
import { plain, unwrapShallow } from "../provenance/unwrap";
import { noteTimer } from "../timeline/late-checks";
import { builtInAdapter, keepsWrapped, mapping } from "./built-ins";
import { handOver, noteHandedBack } from "./hand-over";

const { apply, bind, call } = Function.prototype;
const { includes, indexOf, lastIndexOf } = Array.prototype;

export function takesWrapped(code: AnyFunction): boolean {
  return authorOf(code) !== "other" || keepsWrapped(code);
}

export function invoke(given: unknown, receiver: unknown, args: unknown[]): unknown {
  const code = unwrapShallow(given) as AnyFunction;
  if (typeof code !== "function" || takesWrapped(code)) return Reflect.apply(code, receiver, args);
  const self = unwrapShallow(receiver);

  if (code === call) return invoke(self, args[0], args.slice(1));
  if (code === apply) return invoke(self, args[0], Array.from((args[1] ?? []) as unknown[]));
  if (code === Reflect.apply) return invoke(args[0], args[1], Array.from(args[2] as unknown[]));
  if (code === bind && typeof self === "function") {
    const original = self as AnyFunction;
    const bound = Reflect.apply(bind, self, takesWrapped(original) ? args : args.map(plain));
    noteBound(bound, original);
    return bound;
  }

  const adapt = builtInAdapter(code) ?? (self instanceof Promise ? promiseAdapter(code, self) : undefined);
  if (adapt) {
    const isSearch = Array.isArray(self) && (code === includes || code === indexOf || code === lastIndexOf);
    return Reflect.apply(code, isSearch ? self.map(plain) : self, adapt(args));
  }
  const result = Reflect.apply(code, self, args.map(handOver));
  noteHandedBack(result);
  noteTimer(result, args);
  return result;
}

function promiseAdapter(code: unknown, promise: Promise<unknown>): typeof mapping | undefined {
  return code === promise.then || code === promise.catch || code === promise.finally ? mapping : undefined;
}

/** What `new` is applied to in place of `type`. */
export function constructing(given: unknown): unknown {
  const type = unwrapShallow(given) as AnyFunction;
  if (typeof type !== "function" || takesWrapped(type)) return type;
  const adapt = builtInAdapter(type) ?? ((args: unknown[]) => args.map(handOver));
  return new Proxy(type, { construct: (_, args) => Reflect.construct(type, adapt(args)) });
}
