/** Marks a module's functions and waits, and lists its assertions, for timeline/late-checks.ts. */

import type * as t from "@babel/types";
import { type Edits, span } from "./edits";
import { HELPERS } from "./helpers";
import { type Import, importsIn } from "./imports";
import { defaultExportName } from "./loaded";
import {
  argumentsOf,
  bare,
  type Call,
  calleeOf,
  isCall,
  isFunction,
  isMember,
  isOpenChain,
  nameOf,
  namesOf,
} from "./syntax";
import type { Check, Site } from "./types";

const ASSERTS = /^(expect|assert)([A-Z_]|$)|(Expect|Assert)$|^should$/;
/** As in zod, Joi and ajv. They throw at a wrong value. */
const VALIDATES = /^(parse|validate|attempt)(Async|Sync)?$|^invariant$/;
const PARSERS = /^(JSON|Date|URL|path|url|querystring)$/;
const ASSERTION_PACKAGE = /^(node:)?assert(\/strict)?$/;
const SHOULD_WORDS = /^(be|not|have|exist)$/;
const SLEEPS = /sleep|delay|pause|\bwait\(|setTimeout|waitForTimeout/i;
const CALLS_BACK = /^(then|catch|finally|setTimeout|setInterval|forEach|map)$/;
/** After the name of a function, it names all the callbacks that this function is given. */
const CALLBACKS = "()";
const LOOP = /^(For(In|Of)?|(Do)?While)Statement$/;

export class Sites {
  readonly sites: Site[] = [];
  readonly #checks: Check[] = [];
  /** For each name that the module imports, those that the function may have where it is defined. */
  readonly #origins = new Map<string, string[]>();
  /** Assertions that were imported under names that don't tell. */
  readonly #assertions = new Set<string>();

  constructor(
    private readonly key: string,
    private readonly edits: Edits,
  ) {}

  /** A call of any other variable, such as a parameter `reject`, leads to no function of that name. */
  checks(): Check[] {
    const own = new Set(this.sites.map(({ name }) => name));
    return this.#checks.flatMap((check) => {
      if (check.kind !== "call" || own.has(check.name) || check.name?.endsWith(CALLBACKS)) return [check];
      return this.#origins.get(check.name ?? "")?.map((name) => ({ ...check, name })) ?? [];
    });
  }

  mark(node: t.Node, above: readonly t.Node[]): void {
    const inFunction = (): readonly t.Node[] => above.slice(Math.max(0, above.findLastIndex(isFunction)));
    if (isFunction(node)) this.#markFunction(node, above.at(-1));
    else if (node.type === "AwaitExpression") this.#markAwait(node, inFunction());
    else if (node.type === "ThrowStatement") this.#noteThrow(node, inFunction());
    else if (isCall(node)) this.#noteCall(node, above, inFunction);
    // As `ok.should.be.true`, which calls nothing.
    else if (isMember(node) && isMember(node.object) && nameOf(node.object) === "should") {
      if (SHOULD_WORDS.test(nameOf(node))) this.#checks.push({ at: span(node)[1], kind: "assertion" });
    } else for (const imported of importsIn(node)) this.#noteImport(imported);
  }

  #add(node: t.Node, site: Omit<Site, "line" | "column">): string {
    const { line = 1, column = 0 } = node.loc?.start ?? {};
    return `${this.key}.${this.sites.push({ ...site, line, column: column + 1 }) - 1}`;
  }

  /** The mark is also how a function of the project is told from a package's. */
  #markFunction(node: t.Function, parent: t.Node | undefined): void {
    const [from, to] = span(node);
    const isDefaultExport =
      parent?.type === "ExportDefaultDeclaration" ||
      (parent?.type === "AssignmentExpression" && this.edits.text(parent.left) === "module.exports");
    const site = this.#add(node, { from, to, name: functionName(node, parent), isDefaultExport });
    const { body } = node;
    if (body.type !== "BlockStatement") this.edits.pass(body, "result", site);
    else this.edits.insert(body.directives.at(-1)?.end ?? span(body)[0] + 1, `;${HELPERS}.begin("${site}");`);
  }

  #markAwait(node: t.AwaitExpression, [owner, ...within]: readonly t.Node[]): void {
    if (!owner || !isFunction(owner)) return;
    const loop = within.find(({ type }) => LOOP.test(type));
    const waitsFor = SLEEPS.test(this.edits.text(node)) ? "time" : loop ? "events" : "event";
    const from = loop ? span(loop)[0] : span(node)[1];
    this.edits.pass(node.argument, "waiting", this.#add(node, { from, to: span(owner)[1], waitsFor }));
  }

  #noteCall(call: Call, above: readonly t.Node[], inFunction: () => readonly t.Node[]): void {
    const callee = bare(calleeOf(call));
    const names = namesOf(callee);
    const [root = "", name = ""] = [names[0], names.at(-1)];
    const at = span(call)[1];
    if (root !== "console" && (this.#assertions.has(root) || names.some((each) => ASSERTS.test(each)))) {
      if (name === "fail") this.#noteThrow(call, inFunction());
      else this.#checks.push({ at, kind: "assertion" });
    } else if (name !== "") {
      if (VALIDATES.test(name) && !PARSERS.test(root)) this.#checks.push({ at, kind: "guard" });
      if (isMember(callee)) this.#checks.push({ at, kind: "methodCall", name });
      else this.#checks.push({ at, kind: "call", name: asCallback(name, above) ?? name });
      for (const callback of argumentsOf(call).filter(isFunction)) {
        const [from, to] = span(callback);
        this.#add(callback, { from, to, name: name + CALLBACKS });
      }
    }

    const next = call.type === "TaggedTemplateExpression" ? undefined : call.arguments[0];
    if (next?.type === "Identifier" && CALLS_BACK.test(name))
      this.#checks.push({ at: span(next)[1], kind: "call", name: next.name });
    if (!/^(then|catch|finally)$/.test(name) || !next || !isMember(callee)) return;
    if (callee.object.type === "Super" || isOpenChain(callee.object)) return;
    const [from, to] = span(next);
    // A sleep doesn't end in a `catch`, where a `throw` only passes an error on.
    const waitsFor = name !== "catch" && SLEEPS.test(this.edits.text(callee.object)) ? "time" : "event";
    this.edits.pass(callee.object, "waiting", this.#add(call, { from, to, waitsFor }));
  }

  #noteThrow(node: t.Node, within: readonly t.Node[]): void {
    // It only passes an error on.
    if (within.some(({ type }) => type === "CatchClause")) return;
    const isGuard = within.some(({ type }) => type === "IfStatement" || type === "SwitchCase");
    this.#checks.push({ at: span(node)[1], kind: isGuard ? "guard" : "throw" });
  }

  #noteImport({ local, exported, from }: Import): void {
    this.#origins.set(local, exported ? [exported] : [local, defaultExportName(from)]);
    if (ASSERTION_PACKAGE.test(from) || ASSERTS.test(exported ?? "")) this.#assertions.add(local);
  }
}

function functionName(node: t.Node, parent: t.Node | undefined): string | undefined {
  const [named] = [node, parent].flatMap((holder) => {
    if (holder?.type === "AssignmentExpression") return holder.left;
    const { id, key } = (holder ?? {}) as { id?: t.Node | null; key?: t.Node };
    return id ?? key ?? [];
  });
  return named && nameOf(named);
}

/** If `name` is a parameter of a function that has a name, a call of it is one of that function's callbacks. */
function asCallback(name: string, above: readonly t.Node[]): string | undefined {
  const index = above.findLastIndex(
    (node) => isFunction(node) && node.params.some((one) => nameOf(one) === name),
  );
  const owner = above[index] && functionName(above[index], above[index - 1]);
  return owner && owner + CALLBACKS;
}
