/** For a locator that finds nothing: those like it that do find something. */

import type { Frame, Locator } from "playwright-core";
import { editDistance } from "../../core/source/problem";
import { within } from "../../core/waiting";
import { internals, type SelectorPart } from "./playwright";
import type { Target } from "./target";

const SEARCH_MS = 2000;
const MOST_SHOWN = 3;
const MOST_ELEMENTS = 5000;
/** In characters. A longer name is not compared. */
const LONGEST = 100;
/** Of 1. */
const LEAST_LIKENESS = 0.5;

type Role = Parameters<Frame["getByRole"]>[0];

/** Where the part that finds nothing has looked. */
interface Scope {
  /** Builds a locator with another part in that one's place. */
  root: Frame | Locator;
  /** The elements that it has looked in. */
  elements: Locator;
}

interface Miss {
  locator: Locator;
  remark?: string;
}

interface TreeNode {
  role?: string;
  name?: string;
  children?: (TreeNode | string)[];
}

/** Lines for a failure's message. It never rejects, and its wait has a limit. */
export async function listNearMisses(target: Target): Promise<string | undefined> {
  const tab = target.tab();
  if (target.type !== "Locator" || tab?.crash || tab?.dialog) return undefined;
  const misses = await within(SEARCH_MS, search(target.raw() as unknown as Locator)).catch(() => undefined);
  if (!misses?.length) return undefined;
  const lines = misses.map(({ locator, remark }) => `  ${locator}${remark ? `  (${remark})` : ""}`);
  return ["near misses:", ...lines].join("\n");
}

async function search(locator: Locator): Promise<Miss[]> {
  if ((await locator.count()) > 0) return [];
  const { parseSelector, stringifySelector } = internals().iso;
  const { _frame: frame, _selector: selector } = locator as unknown as { _frame: Frame; _selector: string };
  const { parts } = parseSelector(selector);
  const text = (some: SelectorPart[]): string => stringifySelector({ parts: some });
  const entersFrame = (part?: SelectorPart): boolean => part?.name === "internal:control";

  for (const [index, part] of parts.entries()) {
    if (entersFrame(part) || (await frame.locator(text(parts.slice(0, index + 1))).count()) > 0) continue;
    const root = index === 0 ? frame : frame.locator(text(parts.slice(0, index)));
    const isWhole = index === 0 || entersFrame(parts[index - 1]);
    const scope = { root, elements: isWhole ? root.locator("body") : (root as Locator) };
    const misses = [...(await elsewhere(frame, text([part]), part, index)), ...(await alike(scope, part))];
    const counts = await Promise.all(misses.map((miss) => miss.locator.count()));
    const found = misses.filter((_, at) => counts[at]).slice(0, MOST_SHOWN);
    if (found.length > 0 || isWhole) return found;
    const count = await scope.elements.count();
    return [{ locator: scope.elements, remark: `this much of it finds ${count}` }];
  }
  return [];
}

/** The same part outside the elements that it was narrowed to, or in another frame. */
async function elsewhere(frame: Frame, selector: string, part: SelectorPart, index: number): Promise<Miss[]> {
  if (!/^(css|internal:(role|text|label|attr|testid))$/.test(part.name)) return [];
  const others = frame
    .page()
    .frames()
    .filter((other) => other !== frame);
  return [
    ...(index > 0 ? [{ locator: frame.locator(selector), remark: "elsewhere on the page" }] : []),
    ...others.map((other) => ({
      locator: other.locator(selector),
      remark: `in the frame ${other.name() || other.url().replace(/[?#].*/s, "")}`,
    })),
  ];
}

async function alike({ root, elements }: Scope, { name, source }: SelectorPart): Promise<Miss[]> {
  const inside = elements.locator("*");
  const near = async (wanted: string, from: Locator, what: string, build: (text: string) => Locator) =>
    rank(wanted, await from.evaluateAll(readCandidates, [what, MOST_ELEMENTS] as const), String).map(
      (text) => ({
        locator: build(text),
      }),
    );
  switch (name) {
    case "internal:role":
      return byRole({ root, elements }, source);
    case "internal:text":
      return near(textOf(source), inside, ":text", (text) => root.getByText(text));
    case "internal:label":
      return near(textOf(source), inside, ":label", (text) => root.getByLabel(text));
    case "internal:has-text":
      return near(textOf(source), elements.or(inside), ":text", (hasText) => elements.filter({ hasText }));
    case "internal:attr":
    case "internal:testid": {
      const [attribute] = internals().iso.parseAttributeSelector(source, true).attributes;
      if (!attribute) return [];
      const build = (text: string): Locator =>
        name === "internal:testid"
          ? root.getByTestId(text)
          : root.locator(`${name}=[${attribute.name}=${JSON.stringify(text)}i]`);
      return near(wordsOf(attribute.value), inside, attribute.name, build);
    }
    case "css": {
      const [, start, sign, word = ""] = /^(.*)([#.])([\w-]+)$/s.exec(source) ?? [];
      if (!sign) return [];
      return near(word, inside, sign === "#" ? ":id" : ":class", (text) =>
        root.locator(`${start}${sign}${text}`),
      );
    }
    default:
      return [];
  }
}

async function byRole({ root, elements }: Scope, source: string): Promise<Miss[]> {
  const { name: role, attributes } = internals().iso.parseAttributeSelector(source, true);
  const wanted = wordsOf(attributes.find(({ name }) => name === "name")?.value);
  const scopes = (await elements.all()).slice(0, 20);
  const trees = await Promise.all(scopes.map((scope) => scope.ariaSnapshotJSON({ timeout: SEARCH_MS })));
  const flatten = (node: TreeNode | string): TreeNode[] =>
    typeof node === "string" ? [] : [node, ...(node.children ?? []).flatMap(flatten)];
  const nodes = (trees.flat() as TreeNode[]).flatMap(flatten);
  const distinct = [...new Map(nodes.map((node) => [`${node.role} ${node.name}`, node])).values()];
  const sameRole = distinct.filter((node) => node.role === role && (node.name ?? "").length <= LONGEST);
  const named = rank(wanted, [...sameRole, ...distinct], (node) => node.name ?? "");
  const build = ({ role, name }: TreeNode): Miss => ({ locator: root.getByRole(role as Role, { name }) });
  const hidden = { locator: root.locator(`internal:role=${source}[include-hidden=true]`), remark: "hidden" };
  return [hidden, ...(named.length > 0 ? named : sameRole.slice(0, MOST_SHOWN)).map(build)];
}

/** Runs in the page. `what` is an attribute, or one of our own words. It reads no field's value. */
function readCandidates(elements: unknown[], [what, most]: readonly [string, number]): string[] {
  type Node = { nodeType: number; textContent: string | null };
  type Element = Node & {
    tagName: string;
    childNodes: Iterable<Node>;
    classList: Iterable<string>;
    getAttribute(name: string): string | null;
  };
  const read = (element: Element): (string | null)[] => {
    const { tagName, textContent } = element;
    if (what === ":label")
      return [tagName === "LABEL" ? textContent : null, element.getAttribute("aria-label")];
    if (what === ":class" || what === ":id") {
      const names = what === ":id" ? [element.getAttribute("id")] : [...element.classList];
      return names.filter((name) => /^[a-z_][\w-]*$/i.test(name ?? ""));
    }
    if (what !== ":text") return [element.getAttribute(what)];
    const hasOwnText = [...element.childNodes].some(
      (node) => node.nodeType === 3 && node.textContent?.trim(),
    );
    return hasOwnText && !/^(SCRIPT|STYLE|NOSCRIPT|TEXTAREA)$/.test(tagName) ? [textContent] : [];
  };
  const texts = (elements.slice(0, most) as Element[]).flatMap(read);
  return [...new Set(texts.map((text) => text?.replace(/\s+/g, " ").trim() ?? ""))];
}

/** From a selector's `"text"i` or `/pattern/`. */
function textOf(source: string): string {
  const quoted = /^(".*")[is]?$/s.exec(source)?.[1];
  return quoted ? JSON.parse(quoted) : source.replace(/^\/\^?|\$?\/\w*$/g, "");
}

function wordsOf(value: unknown): string {
  return value instanceof RegExp ? textOf(String(value)) : String(value ?? "");
}

/** Those that are like `wanted`, the likest first. Of equals, the earlier stays first. */
function rank<T>(wanted: string, candidates: T[], textOfOne: (candidate: T) => string): T[] {
  return [...new Set(candidates)]
    .map((candidate) => ({ candidate, score: likeness(wanted, textOfOne(candidate)) }))
    .filter(({ score }) => score >= LEAST_LIKENESS)
    .sort((a, b) => b.score - a.score)
    .slice(0, 2 * MOST_SHOWN)
    .map(({ candidate }) => candidate);
}

function likeness(one: string, other: string): number {
  const [short = "", long = ""] = [one, other]
    .map((text) => text.toLowerCase())
    .sort((a, b) => a.length - b.length);
  if (short === "" || long.length > LONGEST) return 0;
  const share = short.length / long.length;
  if (short.length >= 3 && long.includes(short)) return (1 + share) / 2;
  // The difference in length alone takes that many edits.
  return share < LEAST_LIKENESS ? 0 : 1 - editDistance(short, long) / long.length;
}
