/** Each member of `node:fs` and `Bun` is either watched by core/reads, or listed here as needing no watch. */

import { expect, test } from "bun:test";

/** A name stands for its sync form too. */
const FS = {
  "only writes, and the project is read-only": `appendFile chmod chown createWriteStream lchmod lchown link
    lutimes mkdir mkdtemp mkdtempDisposable rename rm rmdir truncate unlink utimes writeFile
    FileWriteStream Utf8Stream WriteStream`,
  "works on what a watched call has opened": `close fchmod fchown fdatasync fstat fsync ftruncate futimes
    read readv write writev Dir`,
  "opens its file through a watched call": "FileReadStream ReadStream",
  "tells only of changes, and the project is frozen": "unwatchFile watch watchFile",
  "is about no file": "constants Dirent F_OK promises R_OK statfs Stats W_OK X_OK _toUnixTimestamp",
};

const BUN = {
  "is watched by its methods": "ModuleGraph WebView",
  "takes a file only from the watched Bun.file": "Archive write",
  "goes through the watched resolver": "plugin registerMacro resolve resolveSync",
  "runs a program only through the watched Bun.spawn": "Terminal",
  "reaches a server or the system, not the project": `connect cron dns FetchSession listen openInEditor postgres
    redis RedisClient s3 S3Client secrets serve sql SQL udpSocket`,
  "opens its file, which the runner sees from outside": "fetch FFI",
  "works on values in memory": `allocUnsafe ArrayBufferSink color concatArrayBuffers Cookie CookieMap
    CryptoHasher CSRF deepEquals deepMatch deflate diff escapeHTML fileURLToPath gunzip gzip hash indexOfLine
    inflate inspect JSON5 JSONC JSONL markdown MD4 MD5 password pathToFileURL peek randomUUIDv5 randomUUIDv7
    readableStreamToArray readableStreamToArrayBuffer readableStreamToBlob readableStreamToBytes
    readableStreamToFormData readableStreamToJSON readableStreamToText semver sha SHA1 SHA224 SHA256 SHA384
    SHA512 SHA512_256 sliceAnsi stringWidth stripANSI TOML Transpiler wrapAnsi XML YAML zstdCompress
    zstdDecompress`,
  "is about the process": `argv cwd embeddedFiles enableANSIColors env gc generateHeapSnapshot isMainThread
    isStandaloneExecutable jest main nanoseconds origin revision shrink sleep stderr stdin stdout unsafe
    version version_with_sha`,
};

/** In a process of its own, since watching changes these objects for good. */
const SCRIPT = `
  const owners = { "node:fs": require("node:fs"), "node:fs/promises": require("node:fs/promises"), Bun };
  const members = (owner) => Object.getOwnPropertyNames(owner).map((name) => [name, owner[name]]);
  const before = Object.entries(owners).map(([name, owner]) => [name, members(owner)]);
  require("../src/core/reads/calls").watchCalls();
  const left = (name, all) => all.filter(([key, value]) => owners[name][key] === value).map(([key]) => key);
  console.log(JSON.stringify(Object.fromEntries(before.map(([name, all]) => [name, left(name, all)]))));`;

test("an upgrade of Bun brings no way to read a file that nobody has classified", async () => {
  const unwatched = await Bun.$`${process.execPath} -e ${SCRIPT}`.cwd(import.meta.dir).json();
  const stems = (names) => [...new Set(names.map((name) => name.replace(/Sync$/, "")))].sort();
  const listed = (table) => Object.values(table).flatMap((names) => names.split(/\s+/));
  expect(stems([...unwatched["node:fs"], ...unwatched["node:fs/promises"]])).toEqual(stems(listed(FS)));
  expect(stems(unwatched.Bun)).toEqual(stems(listed(BUN)));
});
