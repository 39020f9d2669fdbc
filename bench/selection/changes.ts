/** Changes, made from a project's real files and dealt by seed. */

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Glob } from "bun";
import { codeSites, type Site, textSites } from "./sites";

export const BODY = "function body";
export const TEMPLATE = "template or data";
export const OUTSIDE = "outside the reach";

export const WORDS = /\d+|[A-Za-z]{3,}/g;

export interface Edit {
  /** If it is not that of its place. */
  kind?: string;
  label: string;
  /** The new text by path, or null to delete the file. */
  writes: Record<string, string | null>;
}

export interface Change extends Edit {
  /** From 1. */
  number: number;
  kind: string;
}

/**
 * The edits of one place, such as a function or a file. Every place is drawn before any is again.
 * `key` stands for the seed, in an edit that has a choice to make.
 */
export type Place = ((key: string) => Edit)[];

export interface Kind {
  name: string;
  /** Its share of the changes. */
  weight: number;
  places: Place[];
}

export type Files = ReadonlyMap<string, string>;

export function readFiles(root: string, ...globs: string[]): Files {
  const paths = globs.flatMap((glob) => [...new Glob(glob).scanSync({ cwd: root })]).sort();
  return new Map(paths.map((path) => [path, readFileSync(join(root, path), "utf8")]));
}

function brief(code: string): string {
  const line = code.replace(/\s+/g, " ").trim();
  return line.length > 40 ? `${line.slice(0, 20)}…${line.slice(-19)}` : line;
}

export function editAt(path: string, text: string, { start, end, replacement }: Omit<Site, "owner">): Edit {
  const line = text.slice(0, start).split("\n").length;
  const old = start === end ? "+" : `${brief(text.slice(start, end))} →`;
  return {
    label: `${path}:${line}  ${old} ${brief(replacement)}`,
    writes: { [path]: text.slice(0, start) + replacement + text.slice(end) },
  };
}

function placeOf(path: string, text: string, sites: readonly Site[]): Place {
  return sites.map((site) => () => editAt(path, text, site));
}

/** `bodies` has a place for each function, and `constants` one for each file's code outside them. */
export function inCode(files: Files): { bodies: Place[]; constants: Place[] } {
  const bodies: Place[] = [];
  const constants: Place[] = [];
  for (const [path, sites] of codeSites(files)) {
    for (const [owner, own] of Map.groupBy(sites, (site) => site.owner)) {
      (owner === null ? constants : bodies).push(placeOf(path, files.get(path) ?? "", own));
    }
  }
  return { bodies, constants };
}

/** A place for each file, with the edits inside its functions and outside them. */
export function anywhereInCode(files: Files): Place[] {
  return [...codeSites(files)].map(([path, sites]) => placeOf(path, files.get(path) ?? "", sites));
}

export function inText(files: Files, pattern = WORDS): Place[] {
  return [...files].map(([path, text]) => placeOf(path, text, textSites(text, pattern)));
}

/** A place for each match, with an edit for each text that `make` would put before it. */
export function insertions(files: Files, pattern: RegExp, make: (match: string[]) => string[]): Place[] {
  return [...files].flatMap(([path, text]) =>
    [...text.matchAll(pattern)].map((match) =>
      make(match).map(
        (replacement) => () => editAt(path, text, { start: match.index, end: match.index, replacement }),
      ),
    ),
  );
}

export function addition(path: string, text: string): () => Edit {
  return () => ({ label: `${path}  added: ${brief(text)}`, writes: { [path]: text } });
}

export function deletions(files: Files): Place[] {
  return [...files.keys()].map((path) => [() => ({ label: `${path}  deleted`, writes: { [path]: null } })]);
}

/** The TypeScript files that import `from`, importing `to` instead. */
function followImports(files: Files, from: string, to: string): Record<string, string> {
  const compiled = (path: string): string => path.replace(/\.ts$/, ".js");
  const writes: Record<string, string> = {};
  for (const [path, text] of files) {
    const followed = text.replace(/(?<=from ")\.[^"]+/g, (target) =>
      join(dirname(path), target) === compiled(from)
        ? `${dirname(target)}/${basename(compiled(to))}`
        : target,
    );
    if (followed !== text) writes[path] = followed;
  }
  return writes;
}

/** A TypeScript file's importers follow it. Those of any other file are left behind. */
export function renames(files: Files): Place[] {
  return [...files].map(([path, text]) => [
    () => {
      const to = join(dirname(path), `new_${basename(path)}`);
      const writes = { ...followImports(files, path, to), [path]: null, [to]: text };
      return { label: `${path}  renamed to ${basename(to)}`, writes };
    },
  ]);
}

/** An order that depends on nothing but the key and the number of items. */
export function shuffled<T>(items: readonly T[], key: string): T[] {
  const ranked = items.map((item, index) => ({
    item,
    rank: createHash("sha256").update(`${key}/${index}`).digest().readUIntBE(0, 6),
  }));
  return ranked.sort((a, b) => a.rank - b.rank).map(({ item }) => item);
}

/** Never the same edit twice: one of each place, then another of each, and so on. */
function* draw({ name, places }: Kind, seed: number): Generator<Edit, undefined> {
  const key = `${seed}/${name}`;
  let left = shuffled(places, key).map((place, index) => shuffled(place, `${key}/${index}`));
  while (left.length > 0) {
    for (const make of left.flatMap((place) => place.splice(0, 1))) yield make(key);
    left = left.filter((place) => place.length > 0);
  }
}

/** The kinds are spread evenly by weight, so a shorter run is the beginning of a longer one. */
export function deal(kinds: readonly Kind[], seed: number, count: number): Change[] {
  const hands = kinds.map((kind) => ({ kind, edits: draw(kind, seed), dealt: 0 }));
  const due = ({ kind, dealt }: (typeof hands)[number]): number => (dealt + 0.5) / kind.weight;
  const changes: Change[] = [];
  while (changes.length < count && hands.length > 0) {
    const hand = hands.reduce((first, other) => (due(other) < due(first) ? other : first));
    const edit = hand.edits.next().value;
    hand.dealt++;
    if (edit) changes.push({ ...edit, number: changes.length + 1, kind: edit.kind ?? hand.kind.name });
    else hands.splice(hands.indexOf(hand), 1);
  }
  return changes;
}
