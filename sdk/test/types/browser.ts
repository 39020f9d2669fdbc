import type * as pw from "playwright-core";
import type { Context, TestContext } from "../../src";
import type { Browser, Locator } from "../../src/api/types/browser";
import { type Carrier, expect, type WrappedArray } from "../../src/index";
import { typeOf } from "./same";

declare const ctx: TestContext<unknown, undefined>;

const page = await ctx.browser();
typeOf(page).is<Browser>();
typeOf({} as Awaited<ReturnType<Context<unknown>["browser"]>>).is<Browser>();
typeOf(page.unwrap()).is<pw.Page>();
typeOf(page.locator("a").unwrap()).is<pw.Locator>();
await expect(page.unwrap().locator("a")).toBeVisible();

const items = ctx.browser("admin", { locale: "sv" }).getByRole("listitem");
typeOf(items.filter({ has: page.getByText(await page.title()) }).first()).is<Locator>();
typeOf(await items.textContent()).is<Carrier<string> | null>();
typeOf(await items.all()).is<WrappedArray<Locator>>();
typeOf(await items.allTextContents()).is<WrappedArray<string>>();
typeOf(await items.click()).is<void>();
typeOf(await page.evaluate<number>("a sum", "1 + 1")).is<Carrier<number>>();
typeOf(await page.evaluate("twice", (count) => count * 2, await items.count())).is<Carrier<number>>();
typeOf(await page.waitForEvent("popup")).is<Browser>();
typeOf((await page.waitForEvent("download")).suggestedFilename()).is<Carrier<string>>();
typeOf((await page.goto("/"))?.status()).is<Carrier<number> | undefined>();
typeOf((await page.context().cookies())[0].value).is<Carrier<string>>();

await page.keyboard.press("Enter");
await page.waitForURL((url) => url.pathname === "/", { timeout: 100 });
await page.waitForResponse((response) => response.status() === 200);
await page.route("**", (route) => route.abort());
page.on("dialog", (dialog) => dialog.accept(dialog.message()));
await items.setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("a") });

await expect(items).not.toHaveText(["a", /b/], { timeout: 100 });
await expect((await items.all())[0]).toBeVisible();
await expect(ctx.browser()).toHaveURL(/a/);
expect(await items.count()).toBe(1);

await expect.soft(page).toHaveScreenshot("a.png", { fullPage: true, mask: [items] });
await expect(items).toMatchAriaSnapshot({ name: "a.aria.yml" });
await ctx.attach("page", { body: await page.screenshot(), contentType: "image/png" });
await ctx.attach("text", { body: await items.innerText() });

// @ts-expect-error only a page has a full page
expect(items).toHaveScreenshot({ fullPage: true });
// @ts-expect-error a locator is not a value
expect(items).toBeTruthy();
// @ts-expect-error a value is not a locator
expect(await items.count()).toBeVisible();
// @ts-expect-error only a page has a URL
expect(items).toHaveURL("/");
// @ts-expect-error there is no such role
page.getByRole("buton");
// @ts-expect-error a read is wrapped
(await items.count()) === 1;

const shell = await ctx.openTerminal("app");
typeOf(await shell.waitFor((screen) => screen.includes("$"))).is<Carrier<string>>();
typeOf((await ctx.terminal("app", "ls", { cols: 40 })).exitCode).is<Carrier<number>>();
