/** What a request is matched on. crates/cassette/src/matching.rs follows the same rules. */

import { isUtf8 } from "node:buffer";
import { attempt, isObjectLiteral } from "../../core/objects";
import type { Matching } from "../../core/wire";
import type { CassetteRequest } from "./cassette";
import { parseExactly } from "./json";
import { outline } from "./outline";

/** Each part of a request that counts, such as `query.page` or `body.items[0].id`, and its value. */
export type RequestFacts = Map<string, string>;

const BOUNDARY = "forkspec-boundary";
const SHOWN_DIFFERENCES = 8;
const SHOWN_CHARACTERS = 80;
/** A request to another path is further away than one with any number of other fields. */
const WEIGHTS: Readonly<Record<string, number>> = { path: 1e6, method: 1e5, origin: 1e4 };

export function factsOf(request: CassetteRequest, matching: Matching): RequestFacts {
  const url = new URL(request.url);
  const path = matching.paths.find((pattern) => fits(url.pathname, pattern)) ?? url.pathname;
  const facts: RequestFacts = new Map(Object.entries({ method: request.method, origin: url.origin, path }));
  addParameters(facts, "query", url.searchParams, matching.ignoreQuery);
  const type = request.headers.get("content-type") ?? "";
  const boundary = /^multipart\/.*\bboundary="?([^";]+)/i.exec(type)?.[1];
  // Clients make up a boundary for each request.
  const steady = (text: string, before: string): string =>
    boundary ? text.replaceAll(before + boundary, before + BOUNDARY) : text;
  for (const name of matching.headers) {
    const value = request.headers.get(name);
    if (value !== null)
      facts.set(member("headers", name), JSON.stringify(steady(steady(decodeBasic(value), "="), '="')));
  }
  if (request.body.length === 0 || matching.ignoreBody.includes("*")) return facts;

  const body = boundary ? Buffer.from(steady(request.body.toString("latin1"), "--"), "latin1") : request.body;
  if (!isUtf8(body)) {
    if (!boundary) return facts.set("body", describeBytes(body));
    // A field beside a file may hold a credential, whose mark matches only in text.
    for (const [index, part] of body.toString("latin1").split(`--${BOUNDARY}`).entries()) {
      facts.set(`body[${index}]`, describeBytes(Buffer.from(part, "latin1")));
    }
    return facts;
  }
  const text = body.toString();
  const mayBeJson = /^\s*[[{]/.test(text) && outline(body).tooDeep === null;
  const json = mayBeJson ? attempt(() => parseExactly(text)) : undefined;
  if (json !== undefined) addJson(facts, "body", json, matching.ignoreBody);
  else if (!/^application\/x-www-form-urlencoded/i.test(type)) facts.set("body", JSON.stringify(text));
  else addParameters(facts, "form", new URLSearchParams(text), matching.ignoreBody);
  return facts;
}

/** Equal for requests that match. A mark's name and number differ from one recording to the next. */
export function idOf(facts: RequestFacts): string {
  const text = JSON.stringify([...facts].sort(([a], [b]) => (a < b ? -1 : 1)));
  return Bun.SHA256.hash(text.replace(/forkspec-secret-[a-z0-9-]+(?=[.~])/g, "forkspec-secret-0"), "base64");
}

function differingNames(a: RequestFacts, b: RequestFacts): string[] {
  return [...new Set([...a.keys(), ...b.keys()])].filter((name) => a.get(name) !== b.get(name));
}

export function distance(a: RequestFacts, b: RequestFacts): number {
  const segments = (facts: RequestFacts): string[] => facts.get("path")?.split("/") ?? [];
  const [ours, theirs] = [segments(a), segments(b)];
  const shared = ours.filter((segment, index) => segment === theirs[index]).length;
  const times = (name: string): number =>
    name === "path" ? Math.max(ours.length, theirs.length) - shared : 1;
  return differingNames(a, b).reduce((sum, name) => sum + (WEIGHTS[name] ?? 1) * times(name), 0);
}

export function describeDifferences(sent: RequestFacts, recorded: RequestFacts): string[] {
  const names = differingNames(sent, recorded);
  const lines = names.slice(0, SHOWN_DIFFERENCES).map((name) => {
    const [ours = "nothing", theirs = "nothing"] = [sent.get(name), recorded.get(name)];
    let same = 0;
    while (same < ours.length && ours[same] === theirs[same]) same++;
    const from = same > SHOWN_CHARACTERS / 2 ? same - SHOWN_CHARACTERS / 4 : 0;
    return `${name}: sent ${excerpt(ours, from)}, recorded ${excerpt(theirs, from)}`;
  });
  if (names.length > lines.length) lines.push(`and ${names.length - lines.length} more`);
  return lines;
}

function excerpt(text: string, from: number): string {
  const end = from + SHOWN_CHARACTERS;
  return `${from > 0 ? "..." : ""}${text.slice(from, end)}${text.length > end ? "..." : ""}`;
}

function fits(path: string, pattern: string): boolean {
  const [segments, wanted] = [path.split("/"), pattern.split("/")];
  return (
    segments.length === wanted.length && wanted.every((part, at) => part === "*" || part === segments[at])
  );
}

function describeBytes(bytes: Buffer): string {
  if (isUtf8(bytes)) return JSON.stringify(bytes.toString());
  const sum = Bun.SHA256.hash(bytes, "hex").slice(0, 32);
  return `${bytes.length} bytes with the checksum ${sum}`;
}

/** A cassette has `Basic user:password` where the password is a mark. Its bytes are characters. */
function decodeBasic(value: string): string {
  const code = /^basic ([A-Za-z0-9+/]+=*)$/i.exec(value)?.[1];
  const pair = Buffer.from(code ?? "", "base64").toString("latin1");
  return pair.includes(":") ? `Basic ${pair}` : value;
}

function member(parent: string, name: string): string {
  return /^[\w-]+$/.test(name) ? `${parent}.${name}` : `${parent}[${JSON.stringify(name)}]`;
}

function addParameters(
  facts: RequestFacts,
  parent: string,
  parameters: URLSearchParams,
  ignored: string[],
): void {
  for (const name of new Set(parameters.keys())) {
    // Forms spell a nested field as `metadata[sent_at]`.
    if (ignored.some((other) => other === "*" || other === name || name.includes(`[${other}]`))) continue;
    facts.set(member(parent, name), JSON.stringify(parameters.getAll(name)).slice(1, -1));
  }
}

function addJson(facts: RequestFacts, name: string, value: unknown, ignored: string[]): void {
  if (Array.isArray(value) && value.length > 0) {
    for (const [index, item] of value.entries()) addJson(facts, `${name}[${index}]`, item, ignored);
  } else if (isObjectLiteral(value)) {
    const keys = Object.keys(value).filter((key) => !ignored.includes(key));
    if (keys.length === 0) facts.set(name, "{}");
    for (const key of keys) addJson(facts, member(name, key), value[key], ignored);
  } else {
    facts.set(name, JSON.stringify(value));
  }
}
