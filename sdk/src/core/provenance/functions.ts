/** Tells the functions that understand wrapped values, the project's and the SDK's, from all others. */

import { type AnyFunction, attempt } from "../objects";
import { isRewritten, withoutHelpers } from "../rewrite/helpers";
import { unwrapShallow } from "./unwrap";

type Author = "project" | "sdk" | "other";

const nativeToString = Function.prototype.toString;
const authors = new WeakMap<object, Author>();
const unbound = new WeakMap<object, AnyFunction>();

/** The text as it runs. */
export function compiledText(code: AnyFunction): string {
  return nativeToString.call(code);
}

/** For a function of the SDK that needs wrappers, handles and callbacks just as they were given. */
export function acceptingWrapped<F extends object>(code: F): F {
  authors.set(code, "sdk");
  return code;
}

export function noteBound(bound: object, original: AnyFunction): void {
  authors.set(bound, authorOf(original));
  unbound.set(bound, originalOf(original));
}

/** The function that runs when a bound function or a stand-in is called. */
export function originalOf(given: AnyFunction): AnyFunction {
  const code = unwrapShallow(given) as AnyFunction;
  return unbound.get(code) ?? code;
}

export function authorOf(code: AnyFunction): Author {
  let author = authors.get(code);
  if (author === undefined) {
    author = findAuthor(code);
    authors.set(code, author);
  }
  return author;
}

function findAuthor(code: AnyFunction): Author {
  const text = compiledText(code);
  const parent = Object.getPrototypeOf(code);
  // A class may hand its arguments to the one that it extends.
  if (text.startsWith("class") && parent !== Function.prototype) return authorOf(parent);
  return isRewritten(text) ? "project" : "other";
}

/** A function's text may be sent to a page, where the helpers of rewritten code don't exist. */
export function hideRewriting(): void {
  const apply = (_: unknown, code: unknown): string => {
    const text = compiledText(unwrapShallow(code) as AnyFunction);
    return isRewritten(text) ? tidy(withoutHelpers(text)) : text;
  };
  Object.defineProperty(Function.prototype, "toString", { value: new Proxy(nativeToString, { apply }) });
}

let printer: Bun.Transpiler | undefined;

/** Drops needless parentheses, since reports show such text. */
function tidy(text: string): string {
  printer ??= new Bun.Transpiler({ loader: "js", target: "bun", deadCodeElimination: false });
  // A method is no expression.
  const printed = attempt(() => printer?.transformSync(`_ = ${text}`)) ?? "";
  return /^_ = (.*);\n$/s.exec(printed)?.[1] ?? text;
}
