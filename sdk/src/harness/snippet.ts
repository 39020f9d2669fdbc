/** The code of `forkspec eval`. */

import { inspect } from "node:util";
import { unwrapDeep } from "../core/provenance/unwrap";
import { rewrite } from "../core/rewrite/modules";
import type { JsonValue } from "../core/wire";

/** Its value is that of its last expression, or what it returns. */
export async function runSnippet(code: string, scope: Record<string, unknown>): Promise<unknown> {
  const run = (script: string): unknown =>
    new Function(...Object.keys(scope), "script", "return eval(script)")(...Object.values(scope), script);
  const compile = (source: string): string =>
    new Bun.Transpiler({ loader: "ts", replMode: true }).transformSync(source);
  let compiled: string;
  try {
    compiled = compile(code);
  } catch {
    // A REPL takes `await` or `return`, but only a function takes both.
    compiled = compile(`(async () => {${code}\n})()`);
  }
  // A `return` gives its value as it is, and a last expression gives `{ value }`.
  const result = await run(rewrite(compiled, "jsx", null));
  const isBoxed = typeof result === "object" && result !== null && Object.getPrototypeOf(result) === null;
  return isBoxed && "value" in result ? await result.value : result;
}

export async function describeSnippetValue(given: unknown): Promise<{ printed: string; json: JsonValue }> {
  let value = unwrapDeep(given);
  if (value instanceof Response) {
    const body = value.bodyUsed ? null : await value.text();
    value = { status: value.status, headers: Object.fromEntries(value.headers), body };
  }
  const options = { depth: null, maxArrayLength: null, maxStringLength: null };
  const printed = typeof value === "string" ? value : inspect(value, options);
  try {
    return { printed, json: JSON.parse(JSON.stringify(value, plain) ?? "null") };
  } catch {
    // It refers to itself.
    return { printed, json: printed };
  }
}

function plain(_key: string, value: unknown): unknown {
  if (typeof value === "bigint") return String(value);
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set ? [...value] : value;
}
