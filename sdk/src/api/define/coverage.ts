/** Checks a service's `coverage`. */

import type { Input } from "../../core/source/input";
import type { Adapter } from "../../core/wire";

export class DefinedAdapter {
  constructor(readonly wire: Adapter) {}
}

export function readCoverage(coverage: Input): Adapter[] {
  if (coverage.value === undefined || coverage.value === false) return [];
  if (coverage.value === true) return [{ type: "reports", flush: null }];
  return Array.isArray(coverage.value) ? coverage.list(readAdapter) : [readAdapter(coverage)];
}

function readAdapter(adapter: Input): Adapter {
  if (adapter.value instanceof DefinedAdapter) return adapter.value.wire;
  adapter.expected(
    "an adapter",
    typeof adapter.value === "function"
      ? "call it: add () after its name"
      : `use node(), python(), ruby(), php(), go(), jvm(), browser() or lcov() from "forkspec/coverage"`,
  );
}
