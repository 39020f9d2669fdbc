/** `page.request`: each call is in the timeline as a request, as one of `ctx.fetch` is. */

import type { APIRequestContext, APIResponse, Request } from "playwright-core";
import { recordRequestBody } from "../../api/ops/fetch";
import { type DetailOf, op } from "../../core/timeline/entry";
import { recordBytes, recordHeaders, recordRequest } from "../../core/timeline/payload";
import { type PlaywrightCall, ready, reword } from "./op";
import { rawArgument, type Target } from "./target";

type Options = NonNullable<Parameters<APIRequestContext["fetch"]>[1]>;

/** Playwright hands a body over only as a whole. */
const LARGEST_BODY = 8 * 1024 * 1024;

export function isRequest(target: Target, action: string): boolean {
  return (
    /^(APIRequestContext|request)$/.test(target.type) &&
    /^(fetch|get|head|post|put|patch|delete)$/.test(action)
  );
}

export function requestOp({ target, action, args, start, present }: PlaywrightCall): Promise<unknown> {
  const [given, options] = args.map(rawArgument) as [string | Request, Options | undefined];
  const base = typeof given === "object" ? given : undefined;
  const method = (action === "fetch" ? (options?.method ?? base?.method?.() ?? "GET") : action).toUpperCase();
  const url = address(base?.url?.() ?? String(given), options, target.session.options.baseURL);
  const body = recordRequestBody(bodyOf(target, options) ?? base?.postData?.() ?? undefined, undefined);
  const detail: DetailOf<"http"> = { kind: "http", ...recordRequest(method, url, body) };
  detail.requestHeaders = recordHeaders(Object.entries(options?.headers ?? {}));
  return op(`${method} ${detail.url}`, detail, async (entry) => {
    try {
      await ready(target);
      const response = (await start()) as APIResponse;
      detail.status = response.status();
      detail.responseHeaders = recordHeaders(
        response.headersArray().map(({ name, value }) => [name.toLowerCase(), value]),
      );
      if (entry.isRecorded && !(Number(response.headers()["content-length"]) > LARGEST_BODY))
        detail.responseBody = await response.body().then(recordBytes, () => null);
      return present(response, entry);
    } catch (error) {
      throw reword(error, target, undefined);
    }
  });
}

function address(written: string, options: Options | undefined, baseUrl: string | undefined): string {
  const url = URL.parse(written, baseUrl);
  if (!url) return written;
  const params = new URLSearchParams(options?.params as Record<string, string> | undefined);
  for (const [name, value] of params) url.searchParams.append(name, value);
  return url.href;
}

function bodyOf({ session }: Target, options: Options | undefined): unknown {
  const { data, form, multipart } = session.passwords.hide({ ...options });
  if (multipart)
    return multipart instanceof FormData ? multipart : `(a form: ${Object.keys(multipart).join(", ")})`;
  if (form) return new URLSearchParams(form as Record<string, string>);
  return typeof data === "string" || data instanceof Uint8Array ? data : JSON.stringify(data);
}
