/**
 * What stands in a cassette for a credential that the app sent, such as `forkspec-secret-password-1~`.
 * A check after a dot says which values it matches. crates/cassette/src/mark.rs writes them.
 */

import { attempt } from "../../core/objects";
import type { CassetteResponse } from "./cassette";
import type { RequestFacts } from "./facts";

const MARK = /(forkspec-secret-[a-z0-9-]+)(?:\.([0-9a-f]+))?~/g;
const ENTITIES: Readonly<Record<string, string>> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

/** The values that marks have matched, by their stems. */
export type Values = Map<string, string>;

export interface Fit {
  values: Values;
  /** The digits of the checks that were met. Of several recordings that fit, the closest answers. */
  closeness: number;
}

export function hasMarks(facts: RequestFacts): boolean {
  return [...facts.values()].some((fact) => fact.search(MARK) >= 0);
}

/** Null unless the requests differ only where the recorded one has marks, and those match. */
export function fit(sent: RequestFacts, recorded: RequestFacts): Fit | null {
  const found: Fit = { values: new Map(), closeness: 0 };
  const fits = ([name, fact]: [string, string]): boolean => fitFact(sent.get(name), fact, found);
  return sent.size === recorded.size && [...recorded].every(fits) ? found : null;
}

/** The request with the recorded one's marks wherever they match, so that a message can show both. */
export function withMarks(sent: RequestFacts, recorded: RequestFacts): RequestFacts {
  const shown = ([name, fact]: [string, string]): [string, string] => {
    const theirs = recorded.get(name) ?? "";
    if (theirs.search(MARK) < 0) return [name, fact];
    return [name, fitFact(fact, theirs, { values: new Map(), closeness: 0 }) ? theirs : "another value"];
  };
  return new Map([...sent].map(shown));
}

/** A reply that repeats a credential gives the app its own value back. */
export function restore(response: CassetteResponse, values: Values): CassetteResponse {
  if (values.size === 0) return response;
  const fill = (bytes: string, write: (value: string) => string): string =>
    bytes.replace(MARK, (mark, stem: string, _, at: number) => {
      const value = values.get(stem);
      if (value === undefined) return mark;
      const isParameter = /(^|[?&])[\w.%-]+=$/.test(bytes.slice(Math.max(at - 100, 0), at));
      return Buffer.from(isParameter ? encodeURIComponent(value) : write(value)).toString("latin1");
    });
  const headers = new Headers();
  for (const [name, value] of response.headers) {
    headers.append(
      name,
      fill(value, (own) => (/[\0\r\n]/.test(own) ? encodeURIComponent(own) : own)),
    );
  }
  if (!response.body.includes("forkspec-secret-")) return { ...response, headers };
  const bytes = response.body.toString("latin1");
  const inJson = (value: string): string => JSON.stringify(value).slice(1, -1);
  const write = /^\s*[[{"]/.test(bytes) ? inJson : /^\s*</.test(bytes) ? Bun.escapeHTML : String;
  return { ...response, headers, body: Buffer.from(fill(bytes, write), "latin1") };
}

function fitFact(sentFact: string | undefined, recordedFact: string, found: Fit): boolean {
  if (sentFact === recordedFact) return true;
  if (sentFact === undefined || recordedFact.search(MARK) < 0) return false;
  if (/^(null|true|false|\[\]|\{\})$/.test(sentFact)) return false;
  const sent = unquote(sentFact);
  const [first = "", ...rest] = unquote(recordedFact).split(MARK);
  if (!sent.startsWith(first)) return false;
  let at = first.length;
  for (let index = 0; index < rest.length; index += 3) {
    const [stem = "", check = "", after = ""] = rest.slice(index, index + 3);
    const isLast = index + 3 === rest.length;
    const end = isLast ? sent.length - after.length : sent.indexOf(after, at + 1);
    if (end <= at || !sent.startsWith(after, end)) return false;
    const value = readings(sent.slice(at, end), first).find((one) => meets(one, stem, check));
    if (value === undefined) return false;
    found.values.set(stem, value);
    found.closeness += check.length;
    at = end + after.length;
  }
  return true;
}

/** An app that was replayed a mark may send it back. */
function meets(value: string, stem: string, check: string): boolean {
  const sum = Bun.SHA256.hash(`forkspec-secret:${value}`, "hex");
  return sum.startsWith(check) || value === `${stem}~`;
}

/** What a piece of a longer text may stand for, the likeliest first. `before` is how that text begins. */
function readings(piece: string, before: string): string[] {
  const fromXml = piece.replace(/&(?:#x([\da-f]{1,5})|#(\d{1,6})|(\w+));/gi, (all, hex, decimal, name) =>
    name ? (ENTITIES[name] ?? all) : String.fromCodePoint(hex ? Number.parseInt(hex, 16) : Number(decimal)),
  );
  const fromJson = piece.includes("\\") ? unquote(`"${piece}"`) : piece;
  const fromUrl = new URLSearchParams(`=${piece.replaceAll("+", "%2B")}`).get("") ?? piece;
  const fromHeader = Buffer.from(piece, "latin1").toString();
  const likeliest = /^\s*</.test(before) ? fromXml : /^\s*[[{]/.test(before) ? fromJson : piece;
  return [likeliest, piece, fromXml, fromJson, fromUrl, fromUrl.replaceAll("+", " "), fromHeader];
}

/** A fact is JSON, or the text of a path. */
function unquote(fact: string): string {
  return fact.startsWith('"') ? (attempt(() => JSON.parse(fact)) ?? fact) : fact;
}
