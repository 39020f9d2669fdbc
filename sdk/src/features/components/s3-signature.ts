/** Signature Version 4, in a URL's query. Bun's own S3 client can't make or list buckets. */

import { createHash, createHmac } from "node:crypto";

export const REGION = "us-east-1";
/** The longest that S3 allows. A fork's clock is ahead of its snapshot's by the snapshot's age. */
const LIFETIME_SECS = 7 * 24 * 3600;

export interface S3Account {
  url: string;
  accessKeyId: string;
  secretAccessKey: string;
}

export interface S3Request {
  method: string;
  /** Not encoded, and without its first slash. */
  path: string;
  query?: Record<string, string>;
  /** By lower-case name. */
  headers?: Record<string, string>;
}

export function signedUrl(store: S3Account, { method, path, query, headers }: S3Request): string {
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, "");
  const scope = [time.slice(0, 8), REGION, "s3", "aws4_request"];
  const signed = sorted({ ...headers, host: new URL(store.url).host });
  const names = signed.map(([name]) => name).join(";");
  const parameters = sorted({
    ...query,
    "X-Amz-Algorithm": "AWS4-HMAC-SHA256",
    "X-Amz-Credential": [store.accessKeyId, ...scope].join("/"),
    "X-Amz-Date": time,
    "X-Amz-Expires": String(LIFETIME_SECS),
    "X-Amz-SignedHeaders": names,
  });
  const search = parameters.map((pair) => pair.map(encode).join("=")).join("&");
  const pathname = `/${path.split("/").map(encode).join("/")}`;
  const lines = signed.map(([name, value]) => `${name}:${value.trim().replace(/\s+/g, " ")}\n`).join("");
  const request = [method, pathname, search, lines, names, "UNSIGNED-PAYLOAD"].join("\n");
  const digest = createHash("sha256").update(request).digest("hex");
  const signature = [...scope, ["AWS4-HMAC-SHA256", time, scope.join("/"), digest].join("\n")].reduce(
    (key: Buffer, part) => createHmac("sha256", key).update(part).digest(),
    Buffer.from(`AWS4${store.secretAccessKey}`),
  );
  return `${store.url}${pathname}?${search}&X-Amz-Signature=${signature.toString("hex")}`;
}

function sorted(record: Record<string, string>): [string, string][] {
  return Object.entries(record).sort(([a], [b]) => (a < b ? -1 : 1));
}

function encode(text: string): string {
  const percent = (mark: string): string => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`;
  return encodeURIComponent(text).replace(/[!'()*]/g, percent);
}
