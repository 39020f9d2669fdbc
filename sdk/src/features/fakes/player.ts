/** Answers for a replay fake: from its cassette, or while it records, through the runner. */

import { brotliDecompressSync, unzipSync, zstdDecompressSync } from "node:zlib";
import type { ReplayFake } from "../../api/define/fakes";
import { askRunner } from "../../core/runner";
import { SuiteError } from "../../core/source/problem";
import { shorten } from "../../core/timeline/payload";
import type * as wire from "../../core/wire";
import type { CassetteRequest, CassetteResponse } from "./cassette";
import { describeDifferences, factsOf, idOf, type RequestFacts } from "./facts";
import { Tracks } from "./tracks";

const DECODERS: ReadonlyMap<string, (bytes: Buffer) => Buffer<ArrayBuffer>> = new Map([
  ["gzip", (bytes: Buffer) => unzipSync(bytes)],
  ["deflate", (bytes: Buffer) => unzipSync(bytes)],
  ["br", (bytes: Buffer) => brotliDecompressSync(bytes)],
  ["zstd", (bytes: Buffer) => zstdDecompressSync(bytes)],
]);

export class Player {
  recording = false;
  readonly #replay: wire.Replay;
  #tracks: Tracks | undefined;
  /** How often each request has been made, which a recording goes on from. */
  readonly #positions = new Map<string, number>();

  constructor(
    private readonly key: string,
    private readonly fake: ReplayFake,
  ) {
    this.#replay = fake.replay(key);
  }

  async answer(incoming: Request): Promise<Response> {
    const request = await readRequest(incoming);
    const facts = factsOf(request, this.#replay.matching);
    const id = idOf(facts);
    const position = this.#positions.get(id) ?? 0;
    this.#positions.set(id, position + 1);
    const { status, headers, body } = this.recording
      ? await this.#record(request, position)
      : this.#play(request, facts);
    const sent = new Headers(headers);
    sent.delete("transfer-encoding");
    if (request.method !== "HEAD") sent.delete("content-length");
    return new Response(body.length > 0 ? body : null, { status, headers: sent });
  }

  async #record(request: CassetteRequest, position: number): Promise<CassetteResponse> {
    const reply = await askRunner({
      type: "upstream",
      fake: this.key,
      method: request.method,
      url: request.url,
      headers: [...request.headers],
      bodyBase64: request.body.toString("base64"),
      position,
    }).catch((error: Error) => {
      throw new SuiteError(error.message, null, this.fake.location);
    });
    const body = Buffer.from(reply.bodyBase64, "base64");
    return { status: reply.status, headers: new Headers(reply.headers), body };
  }

  #play(request: CassetteRequest, facts: RequestFacts): CassetteResponse {
    const { cassette } = this.#replay;
    this.#tracks ??= new Tracks(this.#replay, this.fake.location);
    const miss = (details: string[], otherwise = ""): SuiteError => {
      const first = `fake "${this.key}" has no recording of ${title(request)}`;
      const record = this.#replay.mode === "replay" ? `set its mode to "auto" and record` : "record";
      const help = `${record} the call with \`forkspec eval\`${otherwise}`;
      return new SuiteError([first, ...details].join("\n"), help, this.fake.location);
    };
    if (!this.#tracks.hasCassette) throw miss([`its cassette ${cassette} does not exist`]);

    const track = this.#tracks.find(facts);
    if (track) {
      // A second payment that gets the first one's answer would hide a bug. A poll is harmless.
      const repeat = this.fake.repeat ?? ["GET", "HEAD", "OPTIONS"].includes(request.method);
      const call = track.calls[track.position++] ?? (repeat ? track.calls.at(-1) : undefined);
      if (call) return this.#tracks.answer(call);
      const count = track.calls.length === 1 ? "1 answer" : `${track.calls.length} answers`;
      const used = `${cassette} has ${count} to it, and this is call ${track.position}`;
      throw miss([used], ", or set `match: { repeat: true }`");
    }
    const nearest = this.#tracks.nearest(facts);
    if (!nearest) throw miss([`its cassette ${cassette} has no calls`]);
    const differences = describeDifferences(nearest.sent, nearest.recorded).map((line) => `  ${line}`);
    throw miss(
      [`the nearest in ${cassette} is ${title(nearest.request)}`, ...differences],
      `, or if that part changes on every run, leave it out with "match"`,
    );
  }
}

function title({ method, url }: CassetteRequest): string {
  return `${method} ${shorten(url, 300)}`;
}

/** Compressed bytes differ from one client to the next, and would hide a placeholder. */
async function readRequest(request: Request): Promise<CassetteRequest> {
  const headers = new Headers(request.headers);
  let body = Buffer.from(await request.arrayBuffer());
  const decode = DECODERS.get(headers.get("content-encoding")?.toLowerCase() ?? "");
  try {
    if (decode) {
      body = decode(body);
      headers.delete("content-encoding");
    }
  } catch {
    // What only claims to be compressed is matched and sent on as it is.
  }
  return { method: request.method, url: request.url, headers, body };
}
