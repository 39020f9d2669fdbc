import { afterAll, describe, expect, test } from "bun:test";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { check } from "../src/check/check";

const SLOW = 180_000;
const folder = mkdtempSync(join(tmpdir(), "check-"));
afterAll(() => rmSync(folder, { recursive: true }));

const INDEX = `import { defineEnvironment } from "@specific.dev/spectest";
import { postgres } from "forkspec/components";
export const env = defineEnvironment({ name: "shop", services: { db: postgres() } });
export default env.project();`;

/** Conditions and comparisons on wrapped values are sound. A line that ends in a rule's name must be reported under it, and no other line may be. */
const CASES = `
import nodeAssert, { strictEqual } from "node:assert";
import * as strict from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { assert, type Carrier, type Ctx, expect, type Wrapped } from "forkspec";
import { env } from "../index";
import { signIn } from "@/helpers";

interface Row { id: number; name: string; note: string | null; paid: boolean; kind: "a" | "b" | null; owner: { id: number } | null }
const isPaid = (row: Wrapped<Row>) => row.paid;
const pause = () => new Promise((done) => setTimeout(done, 1));
export const show = (value: string | Carrier<string>) => (typeof value === "string" ? value : value.unwrap());
export const first = <T>(value: T | undefined) => (value ? value : null);
async function again(n: number): Promise<void> { if (n) await again(n - 1); }

env.test("conditions", async (ctx) => {
  const res = await ctx.fetch("http://app/");
  const rows = await ctx.svc.db.sql<Row>\`select 1\`;
  const row = rows[0];
  if (res.ok) return;
  if (!rows.some((one) => one.paid)) return;
  while (row.id) break;
  do break; while (row.id);
  for (; row.name; ) break;
  console.log(res.ok && 1);
  console.log(row.name || "none");
  console.log(res.ok ? 1 : 2);
  console.log(Boolean(res.ok));
  console.log(!!row.paid);
  if (rows.length > 0 && (res.ok as unknown as boolean)) return;
  if (row.note) return;
  if ((await ctx.svc.db.sql\`select 1\`)[0].anything) return;
  console.log([res].filter((one) => one.ok));
  console.log([res].every(function (one) { return one.ok; }));
  console.log([row].find(isPaid));
  console.log([res.status].filter(Boolean));
  nodeAssert(res.redirected);
  strict.ok(row.paid);
});

env.test("comparisons", async (ctx) => {
  const res = await ctx.fetch("http://app/");
  const [body, other] = [await res.json<Row>(), await res.json<Row>()];
  const untyped = await res.json();
  const { state } = untyped.job;
  const cast = (await res.json()) as unknown as Row;
  const declared: Row = await res.json(); // type
  if (cast.paid) return;
  console.log(declared.id === 1);
  const plain = (await res.json()).unwrap() as Row;
  if (cast.owner && plain.paid && plain.id === 1) return;
  console.log(res.status === 200);
  console.log(body.id !== other.id);
  console.log(body.id == other.id);
  console.log(Object.is(body.id, 1));
  console.log(untyped.items[0].state === "done");
  console.log(state === "done");
  console.log(typeof body.name === "string");
  console.log([200, 204].includes(res.status as never));
  switch (res.status) {
    case 200: break;
  }
  console.log(other.name === 1); // type
  strictEqual(body.id, 1);
  strict.equal(other.id, 1);
});

env.test("awaiting", async (ctx) => {
  const page = await ctx.browser();
  ctx.fetch("http://app/"); // await
  ctx.svc.db.sql\`select 1\`; // await
  ctx.exec("db", "true").then(console.log); // await
  ctx.restartService("db"); // await
  const forgotten = ctx.exec("db", "true"); // await
  page.getByRole("button").click(); // await
  page.keyboard.press("Enter"); // await
  expect(page.getByText("Saved")).not.toBeVisible(); // await
  expect(page).toHaveURL(/done/); // await
  expect(ctx.fetch("http://app/")).rejects.toThrow(); // await
  assert.rejects(ctx.fetch("http://app/")); // await
  signIn(ctx); // await
  Promise.all([1, 2].map(() => ctx.fetch("http://app/"))); // await
  [1].forEach(async () => { await ctx.fetch("http://app/"); }); // await
  if (page.getByText("Saved").isVisible()) return; // await
  if (await page.getByText("Saved").isVisible()) return;
});

env.test("sound", async (ctx: Ctx<typeof env>) => {
  const page = await ctx.browser();
  const res = await ctx.fetch("http://app/");
  const rows = await ctx.svc.db.sql<Row>\`select 1\`;
  const found = rows.find((one) => one.paid && one.name === "x");
  if (!found || !rows[0] || !rows.length) throw new Error("none");
  if (found.owner && found.kind && found.note !== null && found.note != undefined) console.log(found.note ?? "");
  if (res.ok.unwrap() && res.status.unwrap() === 200 && res.headers.get("a") === "b") console.log(1);
  console.log(rows.filter(() => res.ok), [rows[0]].filter(Boolean), rows.map((one) => one.id).includes(found.id));
  for (const one of rows) if (one.paid) console.log(one.id === 1);
  const body = await res.json();
  const [item] = body.items;
  if (body.error || body.items.length === 2 || body.id.unwrap() === 1 || item.id === 1) console.log(1);
  if ((await (await fetch("http://app/")).json()).id === 1) console.log(await readFile("a", "utf8"));
  switch (res.status.unwrap()) { case 200: break; }
  assert(res.ok);
  assert.equal(res.status, 200);
  nodeAssert.equal(found.id, 1);
  nodeAssert(found.owner);
  const download = page.waitForEvent("download");
  await Promise.all([download, page.getByRole("link").click()]);
  await page.evaluate("title", () => document.title);
  page.on("dialog", (dialog) => dialog.accept());
  page.setDefaultTimeout(1);
  void ctx.fetch("http://app/");
  ctx.fetch("http://app/").catch(() => {});
  pause();
  again(2);
  rows.forEach((one) => console.log(one));
  await ctx.poll("ready", async () => (await ctx.fetch("http://app/")).ok);
  return ctx.fetch("http://app/");
});

env.test("types", async (ctx) => {
  ctx.svc.nothing; // type
  expect(1); // type
  const id: number = (await ctx.fetch("http://app/")).status; // type
  return id;
});`;

function project(name, files) {
  const root = join(folder, name);
  for (const [path, text] of Object.entries({ "forkspec/index.ts": INDEX, ...files })) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  return root;
}

describe.each(["all", "misuse"])("scope %s", (scope) => {
  test(
    "each marked line is reported once, and no other",
    () => {
      const root = project("cases", {
        "forkspec/tests/cases.ts": CASES,
        "forkspec/helpers.ts": `import type { Context } from "forkspec"; import "../app/broken";
          export async function signIn(ctx: Context<unknown>) { await ctx.fetch("http://app/"); }`,
        "forkspec/fixtures/unused.ts": "not TypeScript",
        "app/broken.ts": `import pg from "pg"; export const port: number = "80";`,
        "tsconfig.json": `{ "compilerOptions": { "noUnusedLocals": true, "paths": { "@/*": ["./forkspec/*"] } } }`,
      });
      const marked = CASES.split("\n").flatMap((line) => {
        const rule = / \/\/ (\w+)$/.exec(line)?.[1];
        return rule && (scope === "all" || rule !== "type") ? [`${rule}: ${line}`] : [];
      });
      const { findings, read } = check(root, "forkspec", scope);
      expect(findings.map(({ rule, location }) => `${rule}: ${location.text}`)).toEqual(marked);
      const inputs = ["app/broken.ts", "tsconfig.json", "forkspec/tsconfig.json", "forkspec/tests"];
      expect(read).toEqual(expect.arrayContaining(inputs));
    },
    SLOW,
  );

  test(
    "the example is clean",
    () => {
      const report = check(resolve(import.meta.dir, "../../examples/miniflux"), "forkspec", scope);
      expect(report.findings).toEqual([]);
      expect(report.files).toBeGreaterThan(5);
    },
    SLOW,
  );
});
