/** `ctx.svc.<key>` of `s3()`. */

import type { MaybeWrapped } from "../../core/provenance/types";
import type { Input } from "../../core/source/input";
import { argument, helperOp, quietFetch, type Result, unreachable } from "./helper";
import { decodeEntities } from "./links";
import { type S3Account, type S3Request, signedUrl } from "./s3-signature";

type Name = MaybeWrapped<string>;

export interface S3Entry {
  key: string;
  size: number;
}

export interface S3Object extends S3Entry {
  contentType: string;
  /** By lower-case name, without `x-amz-meta-`. */
  metadata: Record<string, string>;
  /** The content, read as UTF-8. */
  text: string;
  bytes: Uint8Array;
}

export interface S3PutOptions {
  contentType?: Name;
  metadata?: Readonly<Record<string, Name>>;
}

export interface S3Helpers {
  buckets(): Result<string[]>;
  createBucket(bucket: Name): Promise<void>;
  /** It must be empty. */
  deleteBucket(bucket: Name): Promise<void>;
  put(
    bucket: Name,
    key: Name,
    body: MaybeWrapped<string | Uint8Array>,
    options?: S3PutOptions,
  ): Promise<void>;
  /** Null if the bucket has no such key. */
  get(bucket: Name, key: Name): Result<S3Object | null>;
  /** In the order of their keys. */
  list(bucket: Name, prefix?: Name): Result<S3Entry[]>;
  delete(bucket: Name, key: Name): Promise<void>;
  /** A URL that needs no keys. */
  presign(bucket: Name, key: Name, method?: "GET" | "PUT"): string;
  url: string;
}

const METADATA = "x-amz-meta-";

export function s3Helpers(service: string, store: S3Account): S3Helpers {
  const send = async (request: S3Request, body?: string | Uint8Array): Promise<Response> => {
    // An object that was stored with a Content-Encoding is read as it was stored.
    const init = { method: request.method, headers: request.headers, body, decompress: false };
    const response = await quietFetch(signedUrl(store, request), init).catch(unreachable(service));
    if (response.ok) return response;
    const xml = await response.text();
    const [code = String(response.status)] = elements(xml, "Code");
    const message = `${code} for "${request.path}": ${decodeEntities(elements(xml, "Message")[0] ?? xml)}`;
    throw Object.assign(new Error(message), { name: "S3Error", code });
  };
  const change = (
    name: string,
    args: unknown[],
    request: S3Request,
    body?: string | Uint8Array,
  ): Promise<void> =>
    helperOp(service, name, args, async () => {
      await (await send(request, body)).arrayBuffer();
    });
  const bucketOf = (helper: string, given: unknown): string =>
    readBucket(argument(`the bucket of ${helper}`, given));
  const objectOf = (helper: string, bucket: unknown, key: unknown): [string, string] => [
    bucketOf(helper, bucket),
    readKey(argument(`the key of ${helper}`, key)),
  ];

  return {
    url: store.url,
    buckets: () =>
      helperOp(service, "buckets", [], async () =>
        elements(await (await send({ method: "GET", path: "" })).text(), "Name"),
      ),
    createBucket(bucket) {
      const path = bucketOf("createBucket", bucket);
      return change("createBucket", [path], { method: "PUT", path });
    },
    deleteBucket(bucket) {
      const path = bucketOf("deleteBucket", bucket);
      return change("deleteBucket", [path], { method: "DELETE", path });
    },
    put(bucket, key, given, options = {}) {
      const names = objectOf("put", bucket, key);
      const body = readBody(argument("the body of put", given));
      const headers = readHeaders(argument("put", options), body);
      return change("put", [...names, body], { method: "PUT", path: names.join("/"), headers }, body);
    },
    get(bucket, key) {
      const names = objectOf("get", bucket, key);
      return helperOp(service, "get", names, () =>
        send({ method: "GET", path: names.join("/") }).then(
          (response) => toObject(names[1], response),
          (error) => (error.code === "NoSuchKey" ? null : Promise.reject(error)),
        ),
      );
    },
    list(bucket, given = "") {
      const [path, prefix] = [bucketOf("list", bucket), argument("the prefix of list", given).text()];
      return helperOp(service, "list", prefix ? [path, prefix] : [path], async () => {
        const entries: S3Entry[] = [];
        const query: Record<string, string> = { "list-type": "2", "encoding-type": "url", prefix };
        for (;;) {
          const xml = await (await send({ method: "GET", path, query })).text();
          entries.push(...elements(xml, "Contents").map(toEntry));
          const [next] = elements(xml, "NextContinuationToken");
          if (!next) return entries;
          query["continuation-token"] = decodeEntities(next);
        }
      });
    },
    delete(bucket, key) {
      const names = objectOf("delete", bucket, key);
      return change("delete", names, { method: "DELETE", path: names.join("/") });
    },
    presign: (bucket, key, method = "GET") =>
      signedUrl(store, {
        method: argument("the method of presign", method).oneOf(["GET", "PUT"]),
        path: objectOf("presign", bucket, key).join("/"),
      }),
  };
}

export function readBucket(bucket: Input): string {
  if (/^[a-z\d][a-z\d.-]{1,61}[a-z\d]$/.test(bucket.string())) return bucket.string();
  return bucket.expected("a bucket's name", `use 3 to 63 lower-case letters, digits, and inner "-" or "."`);
}

/** A URL would resolve dots, and the request would be for another object. */
function readKey(key: Input): string {
  if (!/^\/|(^|\/)\.\.?(\/|$)/.test(key.string())) return key.string();
  return key.expected(
    "a plain key",
    `write it like "photos/cat.png", with no leading "/" and no "." or ".."`,
  );
}

function readBody(body: Input): string | Uint8Array {
  if (typeof body.value === "string" || body.value instanceof Uint8Array) return body.value;
  return body.expected("a string or a Uint8Array");
}

function readHeaders(options: Input, body: string | Uint8Array): Record<string, string> {
  options.fields(["contentType", "metadata"], { type: "contentType" });
  const fallback = typeof body === "string" ? "text/plain; charset=utf-8" : "application/octet-stream";
  const metadata = options.get("metadata").optional((fields) => fields.entries()) ?? [];
  const ascii = (field: Input): string =>
    /^[ -~]*$/.test(field.text())
      ? field.text()
      : field.expected("ASCII", "pass it through encodeURIComponent");
  return {
    "content-type": options.get("contentType").optional(ascii) ?? fallback,
    ...Object.fromEntries(metadata.map(([name, field]) => [METADATA + name.toLowerCase(), ascii(field)])),
  };
}

async function toObject(key: string, response: Response): Promise<S3Object> {
  const bytes = await response.bytes();
  const metadata = [...response.headers].flatMap(([name, value]) =>
    name.startsWith(METADATA) ? [[name.slice(METADATA.length), value]] : [],
  );
  return {
    key,
    size: bytes.length,
    contentType: response.headers.get("content-type") ?? "",
    metadata: Object.fromEntries(metadata),
    text: new TextDecoder().decode(bytes),
    bytes,
  };
}

function toEntry(xml: string): S3Entry {
  const [key = ""] = elements(xml, "Key");
  return { key: decodeURIComponent(key.replaceAll("+", " ")), size: Number(elements(xml, "Size")[0]) };
}

/** S3's XML has no attributes on these, and none of them is inside one of its own name. */
function elements(xml: string, name: string): string[] {
  return [...xml.matchAll(new RegExp(`<${name}>(.*?)</${name}>`, "gs"))].map(([, inner = ""]) => inner);
}
