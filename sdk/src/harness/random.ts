/**
 * Makes random values differ between forks. Bun's generators keep their state in memory, which a
 * snapshot copies, so they are replaced by ones that read from the kernel.
 */

import { type Pointer, toArrayBuffer } from "bun:ffi";
import { closeSync, openSync, readFileSync, readSync } from "node:fs";

type Callback = (error: Error | null, value?: unknown) => void;
type AnyFunction = (...args: unknown[]) => unknown;

const pool = Buffer.alloc(4096);
let used = pool.length;

/**
 * Keys come from BoringSSL's own generator. It reseeds when the kernel zeroes a page that it marked
 * "wipe on fork", but a restore is not a fork to the kernel, so `reseed` zeroes that page.
 */
let wipedOnFork: Uint8Array[] = [];

/** Forgets the state that a sibling fork has too. */
export function reseed(): void {
  used = pool.length;
  for (const page of wipedOnFork) page.fill(0);
}

function findWipedOnFork(): Uint8Array[] {
  const mappings = readFileSync("/proc/self/smaps", "latin1").split(/^(?=[\da-f]+-[\da-f]+ )/m);
  return mappings
    .filter((mapping) => /^VmFlags:.* wf\b/m.test(mapping))
    .map((mapping) => {
      const [start = 0, end = 0] = mapping.split("-", 2).map((address) => Number.parseInt(address, 16));
      return new Uint8Array(toArrayBuffer(start as Pointer, 0, end - start));
    });
}

function fill(target: Uint8Array): void {
  for (let done = 0; done < target.length; ) {
    if (used === pool.length) {
      const device = openSync("/dev/urandom", "r");
      for (let read = 0; read < pool.length; ) read += readSync(device, pool, read, pool.length - read, null);
      closeSync(device);
      used = 0;
    }
    const count = Math.min(target.length - done, pool.length - used);
    target.set(pool.subarray(used, used + count), done);
    used += count;
    done += count;
  }
}

function fillView<T extends ArrayBufferView>(view: T): T {
  fill(new Uint8Array(view.buffer, view.byteOffset, view.byteLength));
  return view;
}

const words = new Uint32Array(2);

/** From 0 up to but not including 2 ** 53. */
function random53(): number {
  const [high = 0, low = 0] = fillView(words);
  return (high >>> 11) * 2 ** 32 + low;
}

function below(range: number): number {
  const limit = 2 ** 53 - (2 ** 53 % range);
  for (;;) {
    const value = random53();
    if (value < limit) return value % range;
  }
}

function formatUuid(bytes: Buffer): string {
  return bytes.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** Replaces the last 62 bits, which are random in versions 4 and 7. */
function randomTail(bytes: Buffer): Buffer {
  fill(bytes.subarray(8));
  bytes.writeUInt8((bytes.readUInt8(8) & 0x3f) | 0x80, 8);
  return bytes;
}

function randomUUID(): string {
  const bytes = fillView(Buffer.alloc(16));
  bytes.writeUInt8((bytes.readUInt8(6) & 0x0f) | 0x40, 6);
  return formatUuid(randomTail(bytes));
}

function fillRange(target: unknown, offset: unknown = 0, size?: unknown): unknown {
  const view = ArrayBuffer.isView(target) ? target : new Uint8Array(target as ArrayBuffer);
  const unit = (view as Uint8Array).BYTES_PER_ELEMENT ?? 1;
  const start = Number(offset) * unit;
  const end = size === undefined ? undefined : start + Number(size) * unit;
  fill(new Uint8Array(view.buffer, view.byteOffset, view.byteLength).subarray(start, end));
  return target;
}

/** The original still runs, to check the arguments; `redo` then replaces its result. */
function replace(owner: object, name: string, redo: (result: never, ...args: unknown[]) => unknown): void {
  const methods = owner as Record<string, AnyFunction | undefined>;
  const original = methods[name];
  if (!original) return;
  const replacement = function (this: unknown, ...args: unknown[]): unknown {
    const last = args.at(-1);
    if (typeof last !== "function") return redo(original.apply(this, args) as never, ...args);
    const plain = args.slice(0, -1);
    const callback: Callback = (error, value) =>
      error ? last(error) : last(error, redo(value as never, ...plain));
    return original.call(this, ...plain, callback);
  };
  Object.defineProperty(owner, name, { value: replacement });
}

/** Must run before anything imports `node:crypto`, whose named exports are fixed at that time. */
export function replaceGenerators(): void {
  Math.random = () => random53() / 2 ** 53;

  replace(Crypto.prototype, "getRandomValues", fillView);
  replace(Crypto.prototype, "randomUUID", randomUUID);

  const nodeCrypto: typeof import("node:crypto") = require("node:crypto");
  // BoringSSL maps its page on first use.
  nodeCrypto.generateKeySync("aes", { length: 128 });
  wipedOnFork = findWipedOnFork();
  for (const name of ["randomBytes", "pseudoRandomBytes", "prng", "rng"]) replace(nodeCrypto, name, fillView);
  for (const name of ["randomFill", "randomFillSync"]) {
    replace(nodeCrypto, name, (_, target, offset, size) => fillRange(target, offset, size));
  }
  replace(nodeCrypto, "getRandomValues", fillView);
  replace(nodeCrypto, "randomUUID", randomUUID);
  replace(nodeCrypto, "randomInt", (_, first, second) => {
    const [min, max] = second === undefined ? [0, Number(first)] : [Number(first), Number(second)];
    return min + below(max - min);
  });

  const redoV7 = (uuid: string | Buffer, encoding: unknown): string | Buffer => {
    if (typeof uuid !== "string") return randomTail(uuid);
    if (encoding === "base64" || encoding === "base64url")
      return randomTail(Buffer.from(uuid, encoding)).toString(encoding);
    return formatUuid(randomTail(Buffer.from(uuid.replaceAll("-", ""), "hex")));
  };
  replace(Bun, "randomUUIDv7", redoV7);
  replace(nodeCrypto, "randomUUIDv7", redoV7);
}
