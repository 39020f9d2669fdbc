import { expect, type Test } from "forkspec";
import { APP, env } from "../index";
import { opened } from "./start";

const writing = env.test("leaves a note half written", { dependsOn: opened }, async (ctx) => {
  const page = await ctx.browser();
  await page.goto("https://shop.test/");
  expect(await page.evaluate("is it secure", "isSecureContext")).toBe(true);
  await page.getByRole("button", { name: "Write a note" }).click();
  await page.getByPlaceholder("Note").focus();
  await expect(page.locator("#heard")).toHaveText("open");
  await page.evaluate(
    "keep requests in flight",
    `window.errors = []; void (async () => {
    for (;;) {
      await fetch("/frame").then((reply) => reply.text()).catch((error) => errors.push(String(error)));
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
  })()`,
  );
  const shell = await ctx.openTerminal("app", ["bash", "--norc"], { env: { PS1: "> " } });
  await shell.waitFor("> ");
  return { path: "", shell };
});

type Trail = typeof writing extends Test<infer Result> ? Result : never;

/** Adds its letter to all that the page and the terminal hold, and finds only its ancestors'. */
function mark(letter: string, parent: Test<Trail>): Test<Trail> {
  return env.test(`fork ${letter}`, { dependsOn: parent }, async (ctx) => {
    const { shell } = ctx.parent;
    const path = ctx.parent.path + letter;
    const page = ctx.browser();

    await expect(page.getByRole("dialog")).toBeVisible();
    await page.keyboard.type(letter);
    await expect(page.getByPlaceholder("Note")).toHaveValue(path);
    await page.getByRole("button", { name: "Send" }).click();
    await expect(page.locator("#heard")).toHaveText(path);
    await page.getByPlaceholder("Note").press("End");

    await page.evaluate(
      "extend the cookie",
      `document.cookie = "path=" + document.cookie.slice(5) + "${letter}"`,
    );
    expect(await page.evaluate("send it", `fetch("/cookie").then((reply) => reply.text())`)).toBe(
      `path=${path}`,
    );

    // Other forks come and go meanwhile.
    const other = await page.context().newPage();
    for (const url of [APP, "https://shop.test/popup", `${APP}/frame`]) {
      expect((await other.goto(url))?.status()).toBe(200);
    }
    await other.close();
    expect(await page.evaluate("failed requests", "errors")).toEqual([]);

    await shell.type(`trail=\${trail}${letter}; echo "[$trail]"\n`);
    expect(await shell.waitFor(`[${path}]\n>`)).toContain(`[${path[0]}]`);
    return { path, shell };
  });
}

const a = mark("a", writing);
const b = mark("b", a);
mark("c", b);
mark("d", b);
mark("e", a);
mark("f", writing);

const asking = env.test("leaves a confirm open", { dependsOn: opened }, async (ctx) => {
  const page = await ctx.browser();
  const dialog = page.waitForEvent("dialog");
  await page.evaluate("ask", `void setTimeout(() => { result.value = confirm("Really?") })`);
  return await dialog;
});

for (const answer of ["accept", "dismiss"] as const) {
  env.test(`${answer} the inherited confirm`, { dependsOn: asking }, async (ctx) => {
    expect(ctx.parent.message()).toBe("Really?");
    await ctx.parent[answer]();
    await expect(ctx.browser().locator("#result")).toHaveText(String(answer === "accept"));
  });
}

env.test("fails behind an inherited confirm", { dependsOn: asking }, async (ctx) => {
  await ctx.browser({ timeout: 500 }).evaluate("a sum", "1 + 1");
});
