/** README.md and the pages under docs/, taken apart. */

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

export const ROOT = resolve(import.meta.dir, "../../..");
const FENCED = /^ *```(\w*).*\n([\s\S]*?)^ *```/gm;

export interface Page {
  /** From the repository's root. */
  path: string;
  text: string;
}

export interface Sample {
  path: string;
  /** Of its first line of code. */
  line: number;
  code: string;
}

const read = (path: string): string => readFileSync(join(ROOT, path), "utf8");

export function pages(): Page[] {
  const docs = readdirSync(join(ROOT, "docs")).filter((name) => name.endsWith(".md"));
  return ["README.md", ...docs.map((name) => `docs/${name}`)].map((path) => ({ path, text: read(path) }));
}

export function samples({ path, text }: Page): Sample[] {
  return [...text.matchAll(FENCED)]
    .filter(([, language]) => language === "ts" || language === "typescript")
    .map((block) => ({
      path,
      line: text.slice(0, block.index).split("\n").length + 1,
      code: block[2] ?? "",
    }));
}

/**
 * The files that a page quotes and `folder` doesn't have as quoted. A quote begins with its file's
 * name, as in `# compose.yaml`. A diff quotes the lines that it doesn't add.
 */
export function staleQuotes({ text }: Page, folder: string): string[] {
  return [...text.matchAll(FENCED)].flatMap(([, language, block = ""]) => {
    const [, file, body = ""] = /^# (\S+)\n(.*)/s.exec(block) ?? [];
    const quote = language === "diff" ? body.replace(/^\+.*\n|^[ -]/gm, "") : body;
    return file && !read(join(folder, file)).includes(quote) ? [file] : [];
  });
}

/** Those that lead to this repository. */
export function links({ text }: Page): string[] {
  const prose = text.replace(FENCED, "").replace(/(`+).*?\1/g, "");
  return [...prose.matchAll(/\]\(([^)\s]+)\)/g)].map(([, to = ""]) => to).filter((to) => !/^\w+:/.test(to));
}

/** As GitHub makes them from headings. */
function anchors(text: string): string[] {
  const headings = [...text.replace(FENCED, "").matchAll(/^#+ (.*)/gm)].map(([, title = ""]) => title);
  const names = headings.map((title) =>
    title
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, "")
      .replaceAll(" ", "-"),
  );
  return names.map((name, at) => {
    const earlier = names.slice(0, at).filter((other) => other === name).length;
    return earlier > 0 ? `${name}-${earlier}` : name;
  });
}

export function brokenLinks(page: Page): string[] {
  const isBroken = (link: string): boolean => {
    const [file, anchor] = link.split("#");
    const path = file ? join(dirname(page.path), file) : page.path;
    if (!existsSync(join(ROOT, path))) return true;
    return anchor !== undefined && !anchors(read(path)).includes(anchor);
  };
  return links(page)
    .filter(isBroken)
    .map((link) => `${page.path}: ${link}`);
}
