/** Shows that a function depends on nothing but its own text, and leaves nothing behind. */

import { type AnyNode, parse } from "acorn";
import { analyze, type Scope, type ScopeManager } from "eslint-scope";
import { root, unwatched } from "./journal";
import { type Code, sourceOf } from "./setup-code";

const SDK_NAMES = ["forkspec", "@specific.dev/spectest"];
const SDK_EXPORTS = ["assert", "expect", "expectRaw", "field"];

/** None of these can reach the suite's modules, or keep a value or a connection for later. */
const GLOBALS = `undefined NaN Infinity Array BigInt Boolean Date Error RangeError TypeError Intl JSON Map
  Math Number Promise RegExp Set String Uint8Array ArrayBuffer Buffer Blob File FormData Headers Request
  Response URL URLSearchParams TextDecoder TextEncoder AbortController AbortSignal atob btoa console crypto
  decodeURI decodeURIComponent encodeURI encodeURIComponent fetch isFinite isNaN parseFloat parseInt
  performance structuredClone`.split(/\s+/);

/** The same holds for these members of other globals. */
const MEMBERS: Record<string, string[]> = {
  Object: ["entries", "fromEntries", "groupBy", "hasOwn", "keys", "values"],
  Bun: ["file", "Glob", "hash", "password", "randomUUIDv7", "CryptoHasher", "TOML", "YAML"],
  process: ["env"],
};

const FOREIGN: Record<string, string> = {
  ThisExpression: "uses `this`",
  Super: "uses `super`",
  MetaProperty: "uses `import.meta`",
  ImportExpression: "imports a module",
};

export interface Examined {
  /** What follows "the setup …" in the reason why it is not self-contained. */
  fault?: string;
  /** The globals and the SDK's exports that it uses, unless the suite has its own by those names. */
  free: string[];
}

class Tree {
  readonly parents = new Map<AnyNode, AnyNode>();
  readonly scopes: ScopeManager;

  constructor(source: string, sourceType: "script" | "module") {
    const program = parse(source, { ecmaVersion: "latest", sourceType, ranges: true });
    this.scopes = analyze(program as never, { ecmaVersion: 2026, sourceType, optimistic: true });
    const visit = (node: AnyNode): void => {
      for (const child of Object.values(node).flat()) {
        if (typeof child?.type !== "string") continue;
        this.parents.set(child, node);
        visit(child);
      }
    };
    visit(program);
  }

  /** Nearest first. */
  above(node: AnyNode): AnyNode[] {
    const parent = this.parents.get(node);
    return parent ? [parent, ...this.above(parent)] : [];
  }
}

export function examine(code: Code, isHelpers: boolean): Examined {
  const source = sourceOf(code);
  const tree =
    attempt(() => new Tree(`(${source}\n)`, "script")) ??
    attempt(() => new Tree(`({${source}\n})`, "script"));
  const own = [...(tree?.parents.keys() ?? [])].find(isFunction);
  if (!tree || !own) return { fault: "has no source that can be read", free: [] };

  const outside = tree.scopes.globalScope?.through ?? [];
  const faults = [
    ...outside.map((use) =>
      freeFault(tree, use.identifier as AnyNode, use.isWrite(), isHelpers ? null : own),
    ),
    ...[...tree.parents.keys()].map((node) => FOREIGN[node.type] ?? memberFault(tree, node)),
    isHelpers && !isStateless(tree, own) ? "may keep state" : undefined,
  ];
  const free = [...new Set(outside.map(({ identifier }) => identifier.name))];
  return { fault: faults.find((fault) => fault !== undefined), free };
}

function attempt<T>(make: () => T): T | undefined {
  try {
    return make();
  } catch {
    return undefined;
  }
}

function isFunction(node: AnyNode): boolean {
  return node.type.includes("Function");
}

function memberName(node: AnyNode | undefined): string {
  return node?.type === "MemberExpression" && !node.computed && node.property.type === "Identifier"
    ? node.property.name
    : "";
}

/** `waiter` is the function whose end the boot waits for, and so for what it awaits. */
function freeFault(tree: Tree, node: AnyNode, isWrite: boolean, waiter: AnyNode | null): string | undefined {
  const name = node.type === "Identifier" ? node.name : "";
  const above = tree.above(node);
  const member = memberName(above[0]);
  if (isWrite) return `changes \`${name}\`, which is outside itself`;
  if (GLOBALS.includes(name) || SDK_EXPORTS.includes(name)) return undefined;
  if (Object.hasOwn(MEMBERS, name) && MEMBERS[name]?.includes(member)) return undefined;

  const isTimer = name === "setTimeout" || (name === "Bun" && member === "sleep");
  if (!isTimer)
    return `uses \`${Object.hasOwn(MEMBERS, name) && member ? `${name}.${member}` : name}\` from outside itself`;
  const wait = above.find(({ type }) => type === "AwaitExpression");
  const isAwaited = wait?.type === "AwaitExpression" && tree.above(wait).find(isFunction) === waiter;
  return isAwaited && isPause(wait.argument, node) ? undefined : "may leave a timer running";
}

/** `Bun.sleep(…)`, or `new Promise((resolve) => setTimeout(resolve, …))`. */
function isPause(wait: AnyNode, timer: AnyNode): boolean {
  if (wait.type === "CallExpression")
    return wait.callee.type === "MemberExpression" && wait.callee.object === timer;
  const executor = wait.type === "NewExpression" ? wait.arguments[0] : undefined;
  if (executor?.type !== "ArrowFunctionExpression" || executor.body.type !== "CallExpression") return false;
  const [resolve, callback] = [executor.params[0], executor.body.arguments[0]];
  const isResolve =
    resolve?.type === "Identifier" && callback?.type === "Identifier" && resolve.name === callback.name;
  return isResolve && executor.body.callee === timer;
}

/** A property may be written only on an object that the function has just made. */
function memberFault(tree: Tree, node: AnyNode): string | undefined {
  if (node.type !== "MemberExpression") return undefined;
  const name = memberName(node);
  if (["constructor", "prototype", "__proto__"].includes(name)) return `uses \`${name}\``;
  if (!isWritten(tree, node)) return undefined;
  const uses = tree.scopes.scopes.flatMap(({ references }) => references);
  const variable = uses.find(({ identifier }) => (identifier as unknown) === node.object)?.resolved;
  const declared = variable?.defs[0]?.node as AnyNode | undefined;
  const isFresh =
    declared?.type === "VariableDeclarator" &&
    declared.id.type === "Identifier" &&
    /^(Object|Array)Expression$/.test(declared.init?.type ?? "") &&
    variable?.references.filter((use) => use.isWrite()).length === 1;
  return isFresh
    ? undefined
    : `sets ${name ? `\`.${name}\`` : "a property"} on an object that it did not make`;
}

function isWritten(tree: Tree, node: AnyNode): boolean {
  const [parent, grandparent] = tree.above(node);
  switch (parent?.type) {
    case "AssignmentExpression":
    case "AssignmentPattern":
    case "ForInStatement":
    case "ForOfStatement":
      return parent.left === node;
    case "UnaryExpression":
      return parent.operator === "delete";
    case "ChainExpression":
      return isWritten(tree, parent);
    case "Property":
      return grandparent?.type === "ObjectPattern" && parent.value === node;
    default:
      return /^(UpdateExpression|ArrayPattern|RestElement)$/.test(parent?.type ?? "");
  }
}

/** What `helpers` itself makes lives on, so it may make only constants and functions. */
function isStateless(tree: Tree, own: AnyNode): boolean {
  const inert =
    /^(Identifier|Literal|Template(Literal|Element)|Property|SpreadElement|ObjectPattern|(Member|Binary|Logical|Conditional|Unary|Chain|Object)Expression|(Block|Return)Statement|VariableDeclarator)$/;
  const isInert = (node: AnyNode): boolean =>
    isFunction(node) ||
    (node.type === "VariableDeclaration"
      ? node.kind === "const"
      : inert.test(node.type) && !("regex" in node));
  const isOwn = (node: AnyNode): boolean => tree.above(node).find(isFunction) === own;
  const lasting = tree.scopes.scopes.filter(({ variableScope }) => (variableScope.block as unknown) === own);
  const isChanged = lasting
    .flatMap(({ variables }) => variables)
    .flatMap(({ references }) => references)
    .some((use) => (use.isWrite() && !use.init) || hasPropertyWritten(tree, use.identifier as AnyNode));
  return !isChanged && [...tree.parents.keys()].filter(isOwn).every(isInert);
}

function hasPropertyWritten(tree: Tree, node: AnyNode): boolean {
  const parent = tree.parents.get(node);
  return parent?.type === "MemberExpression" && parent.object === node && isWritten(tree, parent);
}

/**
 * The first of `names` that may mean something else where a setup is written. A function doesn't
 * tell its module, so every loaded one that could hold it is searched.
 */
export function rebound(names: readonly string[]): string | undefined {
  const planted = names.find((name) => SDK_EXPORTS.includes(name) && name in globalThis);
  if (planted !== undefined) return planted;
  // The compiler writes these where the source has others.
  const words = names.filter((name) => !["undefined", "NaN", "Infinity"].includes(name));
  for (const path of words.length === 0 ? [] : Object.keys(require.cache)) {
    if (!path.startsWith(`${root}/`) || !/\.[cm]?[jt]sx?$/.test(path)) continue;
    const text = unwatched.readFileSync(path, "utf8");
    if (!words.every((word) => text.includes(word))) continue;
    if (path.includes("/node_modules/") && !/\b(setup|helpers)\b/.test(text)) continue;
    const script = new Bun.Transpiler({ loader: /\.[cm]?ts$/.test(path) ? "ts" : "tsx" }).transformSync(text);
    const tree = attempt(() => new Tree(script, "module")) ?? new Tree(script, "script");
    const found = tree.scopes.scopes.flatMap(capturable).find((name) => words.includes(name));
    if (found !== undefined) return found;
  }
  return undefined;
}

/** The names of a scope that a function within could use, but for the SDK's own. */
function capturable({ variables, childScopes }: Scope): string[] {
  if (childScopes.length === 0) return [];
  const isFromSdk = (node: AnyNode, from: AnyNode | undefined, name: string): boolean =>
    node.type === "ImportSpecifier" &&
    node.imported.type === "Identifier" &&
    node.imported.name === name &&
    from?.type === "ImportDeclaration" &&
    SDK_NAMES.includes(String(from.source.value));
  return variables
    .filter(({ name, defs }) =>
      defs.some(({ node, parent }) => !isFromSdk(node as AnyNode, parent as AnyNode, name)),
    )
    .map(({ name }) => name);
}
