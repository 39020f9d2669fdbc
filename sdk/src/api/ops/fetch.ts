/** `ctx.fetch`, and the global `fetch` that shows in the timeline. */

import { debugging } from "../../core/debugging";
import { bytesOf, isBinary, isObjectLiteral } from "../../core/objects";
import { unwrapDeep, unwrapShallow } from "../../core/provenance/unwrap";
import { noteUrl } from "../../core/reads/calls";
import { attach } from "../../core/reads/journal";
import { SuiteError } from "../../core/source/problem";
import { abandonable } from "../../core/timeline/awaiting";
import { type DetailOf, op, type TimelineEntry } from "../../core/timeline/entry";
import {
  recordBytes,
  recordHeaders,
  recordRequest,
  recordText,
  TEXT_LIMIT,
} from "../../core/timeline/payload";
import type { Text } from "../../core/wire";
import { wrap } from "../../core/wrapping/wrap";
import type { SpectestFetch } from "../types/context";
import { watchUnread } from "./unread";

type HttpEntry = TimelineEntry<DetailOf<"http">>;

/** While a body is being recorded, the test can't close its connection by cancelling it. */
const RECORDING_MS = 1000;

const nativeFetch = globalThis.fetch;

export const wrappedFetch: SpectestFetch = (input, init) => request(input, init, wrap<Response>);

export function recordGlobalFetch(): void {
  const fetch = (input: unknown, init?: unknown): Promise<Response> => request(input, init, (raw) => raw);
  globalThis.fetch = Object.assign(fetch, { preconnect: nativeFetch.preconnect });
}

function request<T>(
  givenInput: unknown,
  givenInit: unknown,
  finish: (response: Response, entry: HttpEntry) => T,
): Promise<T> {
  const input = unwrapShallow(givenInput) as string | Request;
  const init = unwrapDeep(givenInit) as RequestInit | undefined;
  const base = input instanceof Request ? input : undefined;
  const method = String(init?.method ?? base?.method ?? "GET").toUpperCase();
  const body = recordRequestBody(init?.body ?? undefined, base);
  const detail: DetailOf<"http"> = {
    kind: "http",
    ...recordRequest(method, base?.url ?? String(input), body),
  };
  const { url } = detail;
  const responding = op(`${method} ${url}`, detail, async (entry) => {
    detail.requestHeaders = recordHeaders(new Headers(init?.headers ?? base?.headers));
    if (url.startsWith("/")) {
      const help = `begin it with a service's key and port, as in http://app:3000${url}`;
      throw new SuiteError(`the URL of ${method} ${url} has no host`, help);
    }
    if (isObjectLiteral(init?.body) && !(Symbol.asyncIterator in init.body)) {
      throw new SuiteError(`the body of ${method} ${url} is an object`, "pass it through JSON.stringify");
    }
    noteUrl(base?.url ?? String(input));
    if (!entry.scope) attach("the suite made a request outside any setup");
    // Bun gives up after five minutes, and a service may stand at a breakpoint for longer.
    const isPatient = debugging.pause && isObjectLiteral(init ?? {});
    const response = await nativeFetch(input, isPatient ? { ...init, timeout: false } : init);
    detail.status = response.status;
    detail.responseHeaders = recordHeaders(response.headers);
    const endless = response.headers.get("content-type")?.startsWith("text/event-stream");
    if (entry.isRecorded && !endless) void recordResponseBody(response.clone(), entry);
    const small = Number(response.headers.get("content-length") ?? Number.NaN) <= TEXT_LIMIT;
    if (entry.scope && !endless && !small) watchUnread(response, entry.scope.job.unread);
    return finish(response, entry);
  });
  return abandonable(responding, init?.signal ?? base?.signal);
}

export function recordRequestBody(body: unknown, base: Request | undefined): Text | null {
  if (body === undefined) {
    const mayHaveBody = base && base.method !== "GET" && base.method !== "HEAD";
    return mayHaveBody ? recordText("(the body of a Request)") : null;
  }
  if (typeof body === "string" || body instanceof URLSearchParams) return recordText(String(body));
  if (isBinary(body)) return recordBytes(bytesOf(body));
  if (body instanceof Blob) return recordText(`(${body.size} bytes)`);
  return recordText(body instanceof FormData ? `(a form: ${[...body.keys()].join(", ")})` : "(a stream)");
}

/** Reads a copy beside the test, which never waits for it. */
async function recordResponseBody(copy: Pick<Response, "body">, entry: HttpEntry): Promise<void> {
  const reader = copy.body?.getReader();
  const recordings = entry.scope?.job.recordings;
  if (!reader || !recordings) return;
  const chunks: Uint8Array[] = [];
  let size = 0;
  let whole = false;
  const finish = (): void => {
    if (!recordings.delete(finish)) return;
    clearTimeout(timer);
    entry.detail.responseBody = recordBytes(Buffer.concat(chunks, Math.min(size, TEXT_LIMIT + 1)), whole);
    entry.publish();
    reader.cancel().catch(() => {});
  };
  const timer = setTimeout(finish, RECORDING_MS);
  recordings.add(finish);
  try {
    while (!whole && size <= TEXT_LIMIT) {
      const { done, value } = await reader.read();
      whole = done;
      if (value) chunks.push(value);
      size += value?.length ?? 0;
    }
  } catch {
    // The test meets the same error if it reads the body.
  }
  finish();
}
