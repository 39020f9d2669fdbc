/** The code of `forkspec eval`. */

import { inspect } from "node:util";
import { unwrapDeep } from "../core/provenance/unwrap";
import { rewrite } from "../core/rewrite/modules";
import type { JsonValue } from "../core/wire";

/** Its value is that of its last expression, or what it returns. */
export async function runSnippet(code: string, scope: Record<string, unknown>): Promise<unknown> {
  const run = (script: string): unknown =>
    new Function(...Object.keys(scope), "script", "return eval(script)")(...Object.values(scope), script);
  // A `return` gives its value as it is, and a last expression gives `{ value }`.
  const result = await run(rewrite(compile(code), "jsx", null));
  const isBoxed = typeof result === "object" && result !== null && Object.getPrototypeOf(result) === null;
  return isBoxed && "value" in result ? await result.value : result;
}

function compile(code: string): string {
  const transform = (source: string): string =>
    new Bun.Transpiler({ loader: "ts", replMode: true }).transformSync(source);
  try {
    return transform(code);
  } catch {
    try {
      // A REPL takes `await` or `return`, but only a function takes both.
      return transform(`(async () => {${code}\n})()`);
    } catch (error) {
      // Of several mistakes, Bun says only "Parse error".
      const { message, position } = (
        error instanceof AggregateError ? error.errors[0] : error
      ) as BuildMessage;
      const line = Math.min(position?.line ?? 1, code.split("\n").length);
      throw new SyntaxError(`line ${line} of the snippet: ${message}`);
    }
  }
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
