const { test, expect } = require("@playwright/test");
const { ask } = require("./list.cjs");

test("a page trusts the environment's names", async ({ page }) => {
  await page.goto("https://page.list.test/add/page");
  await page.goto("http://web:3000/list");
  await expect(page.locator("body")).toHaveText("page");
});

test("the fixture's values are plain", async ({ forkspec }) => {
  const [when, text] = [new Date(0), "'; drop table x; --"];
  const rows = await forkspec.sql`select ${when}::timestamptz as at, ${text} as text, '\\x01'::bytea as bytes, '{"$date":1}'::json as data`;
  expect(rows).toStrictEqual([{ at: when, text, bytes: Buffer.from([1]), data: { $date: 1 } }]);
  expect(await forkspec.exec("web", ["echo", "a b"])).toStrictEqual({ stdout: "a b\n", stderr: "", exitCode: 0 });
  await expect(forkspec.svc.bd.sql`select 1`).rejects.toThrow('there is no service "bd"');

  await forkspec.fakes.rates.set(7);
  expect(await ask("", "https://rates.example")).toBe("7");
  const call = ["node", "-e", "fetch('https://rates.example', { signal: AbortSignal.timeout(1000) })"];
  await forkspec.network.cut("web", "rates");
  expect((await forkspec.exec("web", call)).exitCode).toBe(1);
  await forkspec.network.heal();
  expect((await forkspec.exec("web", call)).exitCode).toBe(0);
});

test("a snapshot is gone back to", async ({ forkspec }) => {
  await ask("add/kept");
  const saved = await forkspec.snapshot();
  for (const word of ["a", "b"]) {
    expect(await ask(`add/${word}`)).toBe(`kept,${word}`);
    await saved.restore();
  }
  expect(await forkspec.logs("web")).toBe("asked for add/kept\n");
});

test("a long test", () => new Promise((resolve) => setTimeout(resolve, 3000)));
test("finds that no timer ran while its fork waited", async () => expect(Number(await ask("ticks"))).toBeLessThan(30));
