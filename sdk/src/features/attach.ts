/** `ctx.attach`: a file of the test's own, for its report. */

import { readFile, stat } from "node:fs/promises";
import { extname, resolve } from "node:path";
import { unwrapDeep } from "../core/provenance/unwrap";
import { projectRoot } from "../core/source/frames";
import { Input } from "../core/source/input";
import { SuiteError } from "../core/source/problem";
import { FILE_LIMIT, TestFiles } from "../core/timeline/attachments";
import { onceCounted } from "../core/timeline/effects";
import { op } from "../core/timeline/entry";
import { shownOn } from "./browser/pictures";

const MOST_FILES = 100;
const MOST_BYTES = 64 << 20;
const NAME_LIMIT = 200;
const UNREAD = "(left out: the texts of its page are not known, and may hold a secret)\n";

/** For the content types whose subtype is not their extension. */
const EXTENSIONS: Record<string, string> = {
  gzip: "gz",
  javascript: "js",
  jpeg: "jpg",
  markdown: "md",
  "octet-stream": "bin",
  plain: "txt",
  "svg+xml": "svg",
};

const totals = new WeakMap<TestFiles, { count: number; bytes: number }>();

export function attach(givenName: unknown, givenOptions: unknown): Promise<void> {
  const nameInput = Input.argument("the name of an attachment", unwrapDeep(givenName));
  const name = nameInput.string();
  if (name.length > NAME_LIMIT) nameInput.fail(`has over ${NAME_LIMIT} characters`, "shorten it");
  const what = `attach "${name}"`;
  const options = Input.argument(what, unwrapDeep(givenOptions)).fields(["body", "path", "contentType"]);
  const body = options.get("body").optional(readBody);
  const path = options.get("path").optional((field) => field.string());
  const contentType = options.get("contentType").optional((field) => field.string());
  if ((body === null) === (path === null)) options.fail("needs either a body or a path", "give one of them");
  const files = TestFiles.current;
  if (!files) throw new SuiteError(`${what}: no test is running`, "attach it in a test");
  const isText = typeof options.get("body").value === "string";
  const extension = extname(path ?? "").slice(1) || extensionOf(contentType) || (isText ? "txt" : "bin");
  const fileName = /\.[a-z][a-z\d]{0,9}$/i.test(name) ? name : `${name}.${extension}`;

  return op(what, { kind: "step", label: what }, async () => {
    const bytes = body ?? (await readAttached(what, path ?? ""));
    refuseOverLimit(what, bytes.length);
    onceCounted(() => {
      count(what, files, bytes.length);
      const [free, texts] = [files.freeName("attached", fileName), shownOn(bytes)];
      if (texts === null) files.add("attached", free, Buffer.from(UNREAD));
      else files.add("attached", free, bytes, texts);
    });
  });
}

/** A copy, since the test may go on to change its own. */
function readBody(input: Input): Buffer {
  const { value } = input;
  if (typeof value === "string") return Buffer.from(value);
  if (value instanceof Uint8Array) return Buffer.from(value);
  return input.expected("a string or a Buffer", "for an object, give JSON.stringify(value)");
}

function extensionOf(contentType: string | null): string | undefined {
  const subtype = /\/([^;\s]+)/.exec(contentType ?? "")?.[1]?.toLowerCase() ?? "";
  if (Object.hasOwn(EXTENSIONS, subtype)) return EXTENSIONS[subtype];
  return /(?:^|\+)([a-z][a-z\d]{0,4})$/.exec(subtype)?.[1];
}

async function readAttached(what: string, path: string): Promise<Buffer> {
  const absolute = resolve(projectRoot, path);
  const found = await stat(absolute).catch(() => undefined);
  if (!found?.isFile()) {
    const help =
      "a path starts at the project's root; for a service's file, give what ctx.exec reads as the body";
    throw new SuiteError(`${what}: there is no file "${path}"`, help, null);
  }
  refuseOverLimit(what, found.size);
  return readFile(absolute);
}

function refuseOverLimit(what: string, size: number): void {
  if (size <= FILE_LIMIT) return;
  const message = `${what}: it has ${size} bytes, and the limit is ${FILE_LIMIT >> 20} MiB`;
  throw new SuiteError(message, "attach a part of it", null);
}

function count(what: string, files: TestFiles, size: number): void {
  const before = totals.get(files) ?? { count: 0, bytes: 0 };
  const after = { count: before.count + 1, bytes: before.bytes + size };
  if (after.count > MOST_FILES || after.bytes > MOST_BYTES) {
    const message = `${what}: a test can attach ${MOST_FILES} files, of ${MOST_BYTES >> 20} MiB in all`;
    throw new SuiteError(message, "attach less, or split the test", null);
  }
  totals.set(files, after);
}
