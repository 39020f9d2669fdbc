/** Which source file imports which, in the crates and the SDK. Tests are left out. */

import { existsSync, readFileSync } from "node:fs";
import { dirname, join, normalize } from "node:path";

export const ROOT = join(import.meta.dir, "../../..");
export type Imports = Map<string, Set<string>>;

export function sources(pattern: string): string[] {
  const found = [...new Bun.Glob(pattern).scanSync(ROOT)];
  return found.filter((file) => !/\/(node_modules\/|tests\/|tests\.rs$)/.test(file)).sort();
}

/** Without comments and tests. */
export function rustCode(file: string): string {
  return readFileSync(join(ROOT, file), "utf8")
    .replace(/^#\[cfg\(test\)\]\n(pub(\(\w+\))? )?mod \w+ \{\n[\s\S]*/m, "")
    .replace(/^\s*\/\/.*$/gm, "");
}

/** `a::{b, c::{self, d}}` gives `a::b`, `a::c::self` and `a::c::d`. */
export function expand(tree: string): string[] {
  const innermost = /((?:\w+::)*)\{([^{}]*)\}/;
  let text = tree.replace(/\s+as\s+\w+|\s/g, "");
  while (innermost.test(text)) {
    text = text.replace(innermost, (_, prefix: string, members: string) =>
      members
        .split(",")
        .filter(Boolean)
        .map((member) => prefix + member)
        .join(),
    );
  }
  return text.split(",");
}

function rustImports(file: string): string[] {
  const [, source = "", inside = ""] = file.match(/^(crates\/[^/]+\/src)\/(.*)\.rs$/) ?? [];
  const own = inside.split("/").filter((name) => !["mod", "lib", "main"].includes(name));
  const fileOf = (module: string[]): string | undefined => {
    const endings = module.length > 0 ? [".rs", "/mod.rs"] : ["/lib.rs", "/main.rs"];
    return endings.map((it) => join(source, ...module) + it).find((it) => existsSync(join(ROOT, it)));
  };
  const code = rustCode(file);
  const used = [...code.matchAll(/\buse ([\w\s:{},*]+);/g)].flatMap(([, tree = ""]) => expand(tree));
  const children = [...code.matchAll(/\bmod (\w+);/g)].map(([, name]) => name);
  const starts = ["crate", "super", ...children].join("|");
  const rest = code.replace(/\buse [\w\s:{},*]+;/g, "");
  const inline = rest.match(new RegExp(`(?<![\\w:])(${starts})(::\\w+)+`, "g")) ?? [];
  return [...used, ...inline].flatMap((path) => {
    const names = path.split("::");
    if (!["crate", "super", "self", ...children].includes(names[0])) return [];
    let module = own;
    for (const name of names.filter((name) => name !== "self")) {
      const next = name === "crate" ? [] : name === "super" ? module.slice(0, -1) : [...module, name];
      if (!fileOf(next)) break;
      module = next;
    }
    return fileOf(module) ?? [];
  });
}

/** Imports of types count too. */
function typeScriptImports(file: string): string[] {
  const named = readFileSync(join(ROOT, file), "utf8").matchAll(/(?:from|import)\s*\(?"(\.[^"]*)"/g);
  return [...named].flatMap(([, path = ""]) => {
    const candidates = ["", ".ts", ".tsx", "/index.ts"].map(
      (it) => normalize(join(dirname(file), path)) + it,
    );
    return candidates.find((it) => /\.tsx?$/.test(it) && existsSync(join(ROOT, it))) ?? [];
  });
}

export function readImports(): Imports {
  const files = [...sources("crates/*/src/**/*.rs"), ...sources("{sdk,ui}/src/**/*.{ts,tsx}")];
  const read = (file: string): string[] => (file.endsWith(".rs") ? rustImports : typeScriptImports)(file);
  return new Map(files.map((file) => [file, new Set(read(file).filter((other) => other !== file))]));
}

/** Each set of nodes that all lead to one another. */
export function circles(graph: Imports): string[][] {
  const reach = new Map<string, Set<string>>();
  for (const node of graph.keys()) {
    const found = new Set(graph.get(node));
    for (const next of found) for (const further of graph.get(next) ?? []) found.add(further);
    reach.set(node, found);
  }
  const around = (node: string): string[] =>
    [...(reach.get(node) ?? [])].filter((other) => reach.get(other)?.has(node)).sort();
  const distinct = new Set([...graph.keys()].map((node) => around(node).join(" ")));
  return [...distinct].filter(Boolean).map((circle) => circle.split(" "));
}

/** Between the entries of each folder. A subfolder, whose name ends in a slash, stands for all in it. */
export function betweenSiblings(imports: Imports): Imports {
  const graph: Imports = new Map();
  for (const [file, others] of imports) {
    for (const other of others) {
      const [from = [], to = []] = [file, other].map((path) => path.split(/(?<=\/)/));
      const depth = from.findIndex((name, index) => name !== to[index]) + 1;
      const [first = "", second = ""] = [from, to].map((path) => path.slice(0, depth).join(""));
      graph.set(first, (graph.get(first) ?? new Set<string>()).add(second));
    }
  }
  return graph;
}
