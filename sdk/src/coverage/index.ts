/** What a suite imports from `forkspec/coverage`. */

import { DefinedAdapter } from "../api/define/coverage";
import type { Command, CoverageAdapter } from "../api/types/environment";
import { Input } from "../core/source/input";
import type { Adapter } from "../core/wire";

export type { CoverageAdapter };

export interface LcovOptions {
  /** Runs in the service after the boot and after each test. It ends when the reports are written. */
  flush?: Command;
}

/** Every Node.js process and worker of the service. Source maps lead back to the project's files. */
export function node(): CoverageAdapter;
export function node(options?: unknown): unknown {
  return plain("node", options);
}

/** Every Python process and thread of the service. */
export function python(): CoverageAdapter;
export function python(options?: unknown): unknown {
  return plain("python", options);
}

/** Every Ruby process and thread of the service. It needs CRuby 3.1 or later. */
export function ruby(): CoverageAdapter;
export function ruby(options?: unknown): unknown {
  return plain("ruby", options);
}

/** Every PHP request and script of the service. Without the extension pcov, each file counts whole. */
export function php(): CoverageAdapter;
export function php(options?: unknown): unknown {
  return plain("php", options);
}

/** Every Go program of the service that was built with `go build -cover`. */
export function go(): CoverageAdapter;
export function go(options?: unknown): unknown {
  return plain("go", options);
}

/** Every JVM of the service. Java counts by function, and other languages by file. */
export function jvm(): CoverageAdapter;
export function jvm(options?: unknown): unknown {
  return plain("jvm", options);
}

/** The scripts that the service serves to `ctx.browser()`. */
export function browser(): CoverageAdapter;
export function browser(options?: unknown): unknown {
  return plain("browser", options);
}

/** Any tool that writes lcov to `/spectest/coverage`. */
export function lcov(options?: LcovOptions): CoverageAdapter;
export function lcov(options: unknown = {}): unknown {
  const flush = Input.argument("lcov()", options).fields(["flush"]).get("flush");
  return new DefinedAdapter({ type: "reports", flush: flush.optional((field) => field.nonEmptyCommand()) });
}

function plain(type: Exclude<Adapter["type"], "reports">, options: unknown): DefinedAdapter {
  if (options !== undefined) Input.argument(`${type}()`, options).fail("takes no options", "remove them");
  return new DefinedAdapter({ type });
}
