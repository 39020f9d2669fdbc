const { test: base, expect } = require("@playwright/test");
const { existsSync, writeFileSync } = require("node:fs");
const { ask, open } = require("./list.cjs");

const test = base.extend({
  // As in Playwright's guide to authentication, a later worker finds the first one's file.
  account: [
    async ({}, use, { project, parallelIndex }) => {
      const file = `${project.outputDir}/account-${parallelIndex}`;
      if (!existsSync(file)) writeFileSync(file, await ask("add/account"));
      await use();
    },
    { scope: "worker" },
  ],
});
const own = async () => (await ask("list")).replace("global,first,second", "").replace(",account", "");
const each = (title, body) => {
  for (const n of ["a", "b", "c"]) body(`${title} ${n}`, n);
};

test.describe("parallel", () => {
  test.describe.configure({ mode: "parallel" });
  each("alone", (title, n) =>
    test(title, async ({ request }) => {
      await request.get(`http://web:3000/add/${n}`);
      for (const origin of ["http://127.0.0.1:3000", "http://[::1]:3000", "https://any.list.test"]) {
        expect(await ask("list", origin)).toMatch(new RegExp(`^global,first,second(,account)?,${n}$`));
      }
    }),
  );

  test.describe("with beforeAll", () => {
    test.beforeAll(() => ask("add/all"));
    each("inherits", (title, n) =>
      test(title, async () => {
        await ask(`add/${n}`);
        expect(await own()).toBe(`,all,${n}`);
      }),
    );
  });

  test.describe("with a connection", () => {
    let client;
    test.beforeAll(async () => await (client = await open()).ask("add/held"));
    test.afterAll(() => client.close());
    each("goes on using it", (title, n) =>
      test(title, async () => expect(await client.ask(`add/${n}`)).toMatch(new RegExp(`(second|account),held,${n}$`))),
    );
  });

  each("has its worker's fixture", (title, n) =>
    test(title, async ({ account: _ }) => expect(await ask(`add/${n}`)).toBe(`global,first,second,account,${n}`)),
  );

  test("a retry starts clean", async ({ account: _ }, { retry }) => {
    expect(await ask("add/try")).toBe("global,first,second,account,try");
    expect(retry).toBe(1);
  });

  test.describe.serial("serial", () => {
    test("writes", () => ask("add/serial"));
    test("reads", async () => expect(await own()).toBe(",serial"));
  });
});
