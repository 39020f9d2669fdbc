/** `node:assert` as the suite gets it. Node's own takes every wrapper for a truthy object. */

import assert from "node:assert";
import { unwrapDeep } from "../provenance/unwrap";
import { isUserFile } from "../source/frames";

type Check = (...args: unknown[]) => unknown;

const NAMESPACE = "forkspec-node";
const proxies = new Map<object, Check>();

/** The same function, and the same checks as its members, given plain values. */
function unwrapping(check: Check): Check {
  const proxy =
    proxies.get(check) ??
    new Proxy(check, {
      apply: (_, self, args) => Reflect.apply(check, self, args.map(unwrapDeep)),
      get(_, key) {
        const member = Reflect.get(check, key);
        const isCheck = typeof key === "string" && /^[a-z]/.test(key) && Object.hasOwn(check, key);
        return isCheck && typeof member === "function" ? unwrapping(member) : member;
      },
    });
  proxies.set(check, proxy);
  return proxy;
}

/** Bun lets no plugin define a built-in module, but one may send an import elsewhere. */
export function serveNodeAssert(build: Bun.PluginBuilder): void {
  build.onResolve({ namespace: "node", filter: /^assert(\/strict)?$/ }, ({ path, importer }) =>
    isUserFile(importer) ? { namespace: NAMESPACE, path } : undefined,
  );
  build.onLoad({ namespace: NAMESPACE, filter: /./ }, ({ path }) => {
    const served = unwrapping((path === "assert" ? assert : assert.strict) as Check);
    // With `__esModule`, `require` gives the default export.
    return { loader: "object", exports: { ...served, default: served, __esModule: true } };
  });
}
