/** Reads cassettes. Only the runner writes them. */

import { isUtf8 } from "node:buffer";
import { closeSync, openSync, readFileSync, readSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { isObjectLiteral } from "../../core/objects";
import { projectPath, projectRoot } from "../../core/source/frames";
import { type FieldPath, fieldLabel } from "../../core/source/keys";
import { SuiteError, suggest } from "../../core/source/problem";
import type * as wire from "../../core/wire";
import { CASSETTE_DEEPEST, CASSETTE_LARGEST_MB, CASSETTE_VERSION } from "../../core/wire";
import { findInJson, parseExactly } from "./json";
import { outline, type Span, skeleton } from "./outline";

const BODY_FIELDS = ["json", "indent", "newline", "text", "base64"];
const RESTORE = "restore it from version control, or delete it and record again";

export interface Message {
  headers: Headers;
  body: Buffer<ArrayBuffer>;
}

export interface CassetteRequest extends Message {
  method: string;
  url: string;
}

export interface CassetteResponse extends Message {
  status: number;
}

export interface RecordedCall {
  request: CassetteRequest;
  response: CassetteResponse;
}

/** Throws for a damaged cassette. A missing one matters only when a request needs it. */
export function checkCassettes(fakes: readonly wire.Fake[]): void {
  for (const { replay, location } of fakes) if (replay) readCassette(replay.cassette, location, () => {});
}

/** False if there is no such file. `owner` is the place of its fake. `visit` gets each call in turn. */
export function readCassette(
  path: string,
  owner: wire.Location | null,
  visit: (call: RecordedCall, span: Span) => void,
): boolean {
  const file = resolve(projectRoot, path);
  let bytes: Buffer | null;
  try {
    bytes = statSync(file).size > CASSETTE_LARGEST_MB * 2 ** 20 ? null : readFileSync(file);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") return false;
    const why = code === "EISDIR" ? "is a folder" : `can't be read (${code})`;
    throw new SuiteError(`the cassette ${path} ${why}`, `give "cassette" the path of a file`, owner);
  }
  if (!bytes) {
    const help = "delete the calls that nothing makes, or serve large replies with defineFake";
    throw new SuiteError(`the cassette ${path} is larger than ${CASSETTE_LARGEST_MB} MB`, help, start(path));
  }
  new CassetteReader(path, bytes).visit(visit);
  return true;
}

/** For a cassette that has been checked. Its file doesn't change during a run. */
export function readCall(path: string, [from, to]: Span): RecordedCall {
  const bytes = Buffer.allocUnsafe(to - from);
  const descriptor = openSync(resolve(projectRoot, path), "r");
  try {
    readSync(descriptor, bytes, 0, bytes.length, from);
  } finally {
    closeSync(descriptor);
  }
  return new CassetteReader(path, bytes).call([0, bytes.length], []);
}

/** A place in a file that is not to be read for its text. */
function start(path: string): wire.Location {
  return { file: projectPath(path), line: 1, column: 1, text: null };
}

class CassetteReader {
  #decoded: string | undefined;

  constructor(
    private readonly path: string,
    private readonly bytes: Buffer,
  ) {}

  /** Only an error needs all of it as text. */
  get #text(): string {
    try {
      // With `stream`, a file that ends inside a character is reported as cut short.
      this.#decoded ??= new TextDecoder("utf-8", { fatal: true }).decode(this.bytes, { stream: true });
      return this.#decoded;
    } catch {
      throw new SuiteError(`the cassette ${this.path} is not UTF-8 text`, RESTORE, start(this.path));
    }
  }

  visit(visit: (call: RecordedCall, span: Span) => void): void {
    if (!isUtf8(this.bytes)) this.#failAsJson();
    const { tooDeep, spans } = outline(this.bytes);
    if (tooDeep !== null) {
      const offset = new TextDecoder().decode(this.bytes.subarray(0, tooDeep)).length;
      this.#failAt(offset, `is nested more than ${CASSETTE_DEEPEST} levels deep`, `give that body as "text"`);
    }
    const root = this.#parse(skeleton(this.bytes, spans));
    if (!isObjectLiteral(root) || !Number.isInteger(root.version) || Number(root.version) < 1) {
      this.#failAt(
        0,
        `has no "version" number, so it is not one of forkspec's`,
        `give "cassette" another path`,
      );
    }
    if (Number(root.version) > CASSETTE_VERSION) {
      const complaint = `has version ${root.version}, and this forkspec reads up to ${CASSETTE_VERSION}`;
      this.#failAt(findInJson(this.#text, ["version"]) ?? 0, complaint, "upgrade forkspec");
    }
    const { calls } = this.#object(root, [], ["version", "calls"]);
    if (!Array.isArray(calls)) this.#wrong(["calls"], "an array");
    for (const [index, call] of calls.entries()) {
      const span = isObjectLiteral(call) ? spans[Number(call.span)] : undefined;
      if (!span) this.#wrong(["calls", index], "an object");
      visit(this.call(span, ["calls", index]), span);
    }
  }

  call(span: Span, path: FieldPath): RecordedCall {
    const call = this.#parse(this.bytes.toString("utf8", ...span));
    const { request, response } = this.#object(call, path, ["request", "response"]);
    return {
      request: this.#request(request, [...path, "request"]),
      response: this.#response(response, [...path, "response"]),
    };
  }

  #parse(piece: string): unknown {
    try {
      return parseExactly(piece);
    } catch {
      this.#failAsJson();
    }
  }

  #failAsJson(): never {
    const text = this.#text;
    const conflict = text.search(/^(<{7}|={7}|>{7})(\s|$)/m);
    if (conflict >= 0) {
      this.#failAt(
        conflict,
        "has merge-conflict marks",
        "resolve the conflict, or keep one side and record again",
      );
    }
    if (text.startsWith("version https://git-lfs"))
      this.#failAt(0, "is a Git LFS pointer", "run `git lfs pull`");
    const end = text.trimEnd().length;
    if (end === 0) this.#failAt(0, "is empty", RESTORE);
    const mistake = findInJson(text, null) ?? 0;
    // What is left may be the beginning of a word, a number or an escape.
    const cut = /^[\w\\.+-]{0,5}$/.test(text.slice(mistake, end));
    this.#failAt(Math.min(mistake, end), cut ? "is cut short" : "is not valid JSON", RESTORE);
  }

  #request(value: unknown, path: FieldPath): CassetteRequest {
    const fields = this.#object(value, path, ["method", "url", "headers", ...BODY_FIELDS]);
    const { method, url } = fields;
    if (typeof method !== "string" || !/^[A-Za-z_-]+$/.test(method))
      this.#wrong([...path, "method"], "a method");
    if (typeof url !== "string" || !/^https?:\/\//.test(url) || !URL.canParse(url)) {
      this.#wrong([...path, "url"], "an absolute URL");
    }
    return { method: method.toUpperCase(), url, ...this.#message(fields, path) };
  }

  #response(value: unknown, path: FieldPath): CassetteResponse {
    const fields = this.#object(value, path, ["status", "headers", ...BODY_FIELDS]);
    const { status } = fields;
    if (typeof status !== "number" || !Number.isInteger(status) || status < 200 || status > 599) {
      this.#wrong([...path, "status"], "a number from 200 to 599");
    }
    return { status, ...this.#message(fields, path) };
  }

  #message(fields: Record<string, unknown>, path: FieldPath): Message {
    const headers = new Headers();
    const given = fields.headers ?? {};
    if (!isObjectLiteral(given)) this.#wrong([...path, "headers"], "an object");
    for (const [name, values] of Object.entries(given)) {
      for (const value of [values].flat()) {
        if (typeof value !== "string")
          this.#wrong([...path, "headers", name], "a string or an array of strings");
        try {
          headers.append(name, value);
        } catch {
          this.#wrong([...path, "headers", name], "a valid header");
        }
      }
    }
    return { headers, body: this.#body(fields, path) };
  }

  #body(fields: Record<string, unknown>, path: FieldPath): Buffer<ArrayBuffer> {
    const { json, indent, newline, text, base64 } = fields;
    if ([json, text, base64].filter((body) => body !== undefined).length > 1) {
      this.#wrong(path, `an object with only one of "json", "text" and "base64"`);
    }
    if (indent !== undefined && indent !== 2 && indent !== 4) this.#wrong([...path, "indent"], "2 or 4");
    if (newline !== undefined && typeof newline !== "boolean")
      this.#wrong([...path, "newline"], "true or false");
    if (json !== undefined) return Buffer.from(JSON.stringify(json, null, indent) + (newline ? "\n" : ""));
    if (base64 !== undefined) {
      const bytes = Buffer.from(typeof base64 === "string" ? base64 : "", "base64");
      if (bytes.toString("base64") !== base64) this.#wrong([...path, "base64"], "base64");
      return bytes;
    }
    const lines = text === undefined ? [] : [text].flat();
    if (lines.some((line) => typeof line !== "string"))
      this.#wrong([...path, "text"], "a string or an array of lines");
    return Buffer.from(lines.join("\n"));
  }

  #object(value: unknown, path: FieldPath, known: string[]): Record<string, unknown> {
    if (!isObjectLiteral(value)) this.#wrong(path, "an object");
    const unknown = Object.keys(value).find((key) => !known.includes(key));
    if (unknown === undefined) return value;
    const complaint = `has an unknown field "${fieldLabel([...path, unknown])}"`;
    this.#failAt(
      findInJson(this.#text, [...path, unknown]) ?? 0,
      complaint,
      suggest(unknown, known, "fields"),
    );
  }

  #wrong(path: FieldPath, kind: string): never {
    const offset = findInJson(this.#text, path) ?? findInJson(this.#text, path.slice(0, -1)) ?? 0;
    this.#failAt(offset, `needs ${kind} at "${fieldLabel(path)}"`, `correct it, ${RESTORE}`);
  }

  #failAt(offset: number, complaint: string, help: string): never {
    const text = this.#text;
    let [line, from] = [1, 0];
    for (let at = text.indexOf("\n"); at >= 0 && at < offset; at = text.indexOf("\n", at + 1)) {
      [line, from] = [line + 1, at + 1];
    }
    const shown = text.slice(from, from + 500).split(/[\r\n]/)[0] ?? null;
    const place = { ...start(this.path), line, column: offset - from + 1, text: shown };
    throw new SuiteError(`the cassette ${this.path} ${complaint}`, help, place);
  }
}
