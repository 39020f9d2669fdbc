/** One call to a fake, from the gateway's request to its event. */

import { isUtf8 } from "node:buffer";
import { unwrapShallow } from "../../core/provenance/unwrap";
import { describeValue } from "../../core/source/input";
import { SuiteError } from "../../core/source/problem";
import { type DetailOf, errorMessage, TimelineEntry } from "../../core/timeline/entry";
import { errorSources, runInScope } from "../../core/timeline/job";
import { recordBytes, recordHeaders, recordRequest, shorten } from "../../core/timeline/payload";
import type { Location } from "../../core/wire";
import { type Tapped, tap, WHOLE_LIMIT } from "./bodies";

/** Fails the running job, or else the next. `kind` goes before the error's message. */
export type Fail = (error: unknown, kind?: string) => void;

export interface Answerer {
  key: string;
  location: Location | null;
  answer(request: Request): unknown;
}

export class Exchange {
  readonly #entry: TimelineEntry<DetailOf<"fake">>;
  readonly #headers: Headers;
  readonly #url: string;
  /** Whether the caller went away in the middle of its request, which is no fault of the fake's. */
  #abandoned = false;

  constructor(
    private readonly incoming: Request,
    private readonly fake: Answerer,
    private readonly fail: Fail,
  ) {
    this.#url = incoming.headers.get("x-forkspec-url") ?? incoming.url;
    this.#headers = new Headers(incoming.headers);
    for (const name of ["fake", "url", "caller"]) this.#headers.delete(`x-forkspec-${name}`);
    const detail: DetailOf<"fake"> = {
      kind: "fake",
      fake: fake.key,
      caller: incoming.headers.get("x-forkspec-caller"),
      ...recordRequest(incoming.method, this.#url, null),
      requestHeaders: recordHeaders(this.#headers),
    };
    this.#entry = new TimelineEntry(detail, []);
    this.#entry.publish();
  }

  async run(): Promise<Response> {
    const entry = this.#entry;
    try {
      const request = await this.#request();
      const scope = entry.scope && { ...entry.scope, parent: entry, detached: true };
      const answer = unwrapShallow(await runInScope(scope, () => this.fake.answer(request)));
      const response = await this.#response(answer);
      entry.end();
      return response;
    } catch (error) {
      entry.detail.status = 500;
      this.#failed(error);
      return new Response(`forkspec: fake "${this.fake.key}" failed: ${errorMessage(error)}\n`, {
        status: 500,
      });
    }
  }

  async #request(): Promise<Request> {
    const { method, signal, body: stream } = this.incoming;
    const { detail } = this.#entry;
    const init = { method, signal, headers: this.#headers };
    const announcesBody =
      Number(this.#headers.get("content-length")) > 0 || this.#headers.has("transfer-encoding");
    // Bun's server drops it, and calls that differ only in it would get one answer.
    if (announcesBody && (method === "GET" || method === "HEAD")) {
      throw new SuiteError(
        `fake "${this.fake.key}" can't read the body of ${this.#call}`,
        "have the app send it with POST, or run this server as a service",
        this.fake.location,
      );
    }
    if (!stream || method === "GET" || method === "HEAD") return new Request(this.#url, init);
    const abandon = (): void => {
      this.#abandoned = true;
    };
    try {
      // Read ahead, so that the event has the body even if the handler never looks at it.
      if (Number(this.#headers.get("content-length") ?? Number.NaN) <= WHOLE_LIMIT) {
        const body = Buffer.from(await new Response(stream).arrayBuffer());
        if (body.length > 0) detail.requestBody = recordBytes(body);
        return new Request(this.#url, { ...init, body });
      }
      const body = await this.#watch(stream, "requestBody", abandon);
      return new Request(this.#url, { ...init, body });
    } catch (error) {
      abandon();
      throw error;
    }
  }

  async #response(answer: unknown): Promise<Response> {
    const wrong = (what: string, help: string): SuiteError =>
      new SuiteError(`the handler of fake "${this.fake.key}" returned ${what}`, help, this.fake.location);
    if (!(answer instanceof Response)) {
      const help = `return a Response to ${this.#call}, such as Response.json(...)`;
      throw wrong(describeValue(answer), help);
    }
    if (answer.bodyUsed) throw wrong("a Response that was already used", "make a new one for each call");
    const { status, statusText } = answer;
    if (status < 200) throw wrong(`the status ${status}`, "a fake answers with 200 to 599");
    const headers = new Headers(answer.headers);
    const body =
      answer.body && (await this.#watch(answer.body, "responseBody", (error) => this.#failed(error)));
    // Bun adds the standard's type for a string only as it sends one.
    if (body instanceof Buffer && !headers.has("content-type") && isUtf8(body)) {
      headers.set("content-type", "text/plain;charset=utf-8");
    }
    Object.assign(this.#entry.detail, { status, responseHeaders: recordHeaders(headers) });
    return new Response(body, { status, statusText, headers });
  }

  async #watch(
    stream: ReadableStream<Uint8Array>,
    field: "requestBody" | "responseBody",
    failed: (error: unknown) => void,
  ): Promise<Tapped["body"]> {
    const entry = this.#entry;
    const recordings = entry.scope?.job.recordings;
    let report = (): void => {};
    const tapped = await tap(stream, {
      failed,
      seen(text) {
        recordings?.delete(report);
        entry.detail[field] = text;
        entry.publish();
      },
    });
    report = tapped.report;
    if (tapped.body instanceof Buffer) entry.detail[field] = recordBytes(tapped.body);
    else recordings?.add(report);
    return tapped.body;
  }

  get #call(): string {
    return `${this.incoming.method} ${shorten(this.#url, 300)}`;
  }

  #failed(error: unknown): void {
    const entry = this.#entry;
    entry.end(shorten(errorMessage(error)));
    const aborted = this.incoming.signal.aborted && (error as Error | null)?.name === "AbortError";
    if (this.#abandoned || aborted) return;
    // This links the failure to its event, unless it comes from an op of the handler's.
    if (error instanceof Error && !errorSources.has(error)) {
      errorSources.set(error, { what: this.#call, frames: [], entry });
    }
    this.fail(error, error instanceof SuiteError ? undefined : `fake "${this.fake.key}" threw`);
  }
}
