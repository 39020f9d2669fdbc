import { expect, test } from "bun:test";
import { randomBytes } from "node:crypto";
import { closeSync, openSync, readFileSync, readSync, writeFileSync } from "node:fs";
import { cleanUpAfterEach, Harness, harnessFor, INDEX, project } from "./runner";

cleanUpAfterEach();

const SUITE = `import { env } from "../index";
import nodeCrypto, { getRandomValues, randomBytes, randomFill, randomFillSync, randomInt, randomUUID, webcrypto } from "node:crypto";
import { promisify } from "node:util";
import { randomUUIDv7 } from "bun";
const { random } = Math;
env.test("draw", async (ctx) => {
  const hex = (view) => Buffer.from(view.buffer, view.byteOffset, view.byteLength).toString("hex");
  await ctx.exec("app", "true", { stdin: JSON.stringify({
    math: random(),
    uuid: crypto.randomUUID(),
    values: hex(crypto.getRandomValues(new Uint32Array(4))),
    webcrypto: webcrypto.randomUUID(),
    nodeValues: hex(getRandomValues(new Uint8Array(16))),
    nodeUuid: randomUUID(),
    bytes: hex(randomBytes(16)),
    defaultImport: hex(nodeCrypto.randomBytes(16)),
    laterBytes: hex(await promisify(randomBytes)(16)),
    filled: hex(randomFillSync(new Uint16Array(8), 1, 6)),
    laterFilled: hex(await promisify(randomFill)(Buffer.alloc(16), 2)),
    int: randomInt(2 ** 47),
    laterInt: await promisify(randomInt)(-(2 ** 46), -1),
    v7: Bun.randomUUIDv7().slice(19),
    v7Import: hex(randomUUIDv7("buffer").subarray(8)),
  }) });
});`;

/** Gives the harness a file in place of the kernel's generator. */
const PRELOAD = `const fs = require("node:fs");
const { openSync } = fs;
fs.openSync = (path, ...rest) => openSync(path === "/dev/urandom" ? "entropy" : path, ...rest);`;

// Siblings share all memory, so they differ exactly if no value depends on earlier memory.
test("random values depend only on what the kernel gives after the runner connects", async () => {
  const root = project({ "forkspec/index.ts": INDEX, "forkspec/tests/a.ts": SUITE, "preload.cjs": PRELOAD });
  const harness = await Harness.start(root, ["--preload", "./preload.cjs"]);
  harness.answer = () => ({ type: "exec", stdout: "", stderr: "", exitCode: 0 });
  const draw = async (entropy) => {
    writeFileSync(`${root}/entropy`, entropy);
    await harness.hangUp();
    await harness.connect();
    await harness.pass("draw");
    return JSON.parse(harness.requests.at(-1).stdin);
  };
  const entropy = randomBytes(4096);
  const first = await draw(entropy);
  expect(await draw(entropy)).toEqual(first);
  const other = await draw(randomBytes(4096));
  expect(Object.keys(first).filter((name) => first[name] === other[name])).toEqual([]);

  expect(first.uuid).toMatch(/^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
  expect(first.filled).toMatch(/^0000.{24}0000$/);
  expect(first.laterFilled).toStartWith("0000");
  expect(first.laterInt).toBeLessThan(-1);
  expect(first.math).toBeWithin(0, 1);
});

test("the generator of keys is told of a fork on each connection", async () => {
  const harness = await harnessFor(`env.test("idle", () => {});
    env.test("key", () => crypto.subtle.generateKey({ name: "AES-GCM", length: 128 }, true, ["encrypt"]));`);
  const folder = `/proc/${harness.child.pid}`;
  const mappings = readFileSync(`${folder}/smaps`, "latin1").split(/^(?=[\da-f]+-[\da-f]+ )/m);
  const position = Number.parseInt(
    mappings.find((mapping) => /^VmFlags:.* wf\b/m.test(mapping)),
    16,
  );
  const isSeeded = () => {
    const flag = Buffer.alloc(4);
    const memory = openSync(`${folder}/mem`, "r");
    readSync(memory, flag, 0, 4, position);
    closeSync(memory);
    return flag.some(Boolean);
  };
  await harness.pass("key");
  expect(isSeeded()).toBe(true);
  await harness.hangUp();
  await harness.connect();
  await harness.pass("idle");
  expect(isSeeded()).toBe(false);
});
