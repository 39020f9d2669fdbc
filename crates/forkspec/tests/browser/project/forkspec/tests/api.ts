import { readFileSync } from "node:fs";
import { expect, expectRaw } from "forkspec";
import { APP, env } from "../index";
import { opened } from "./start";

env.test("locators, reads and matchers", { dependsOn: opened }, async (ctx) => {
  const page = await ctx.browser();
  const items = page.getByRole("listitem");
  expect(await items.first().textContent()).toBe("Apple");
  expect((await items.allTextContents())[2]).toBe("Plum");
  await expect(items).toHaveCount(await items.count());
  await expect(items).toHaveText(["Apple", /^Pe/, "Plum"]);
  await expect(page.locator("ul").filter({ has: page.getByText("Pear") })).toContainText("Plum");
  expect(await items.all()).toHaveLength(3);
  await expect((await items.all())[1]).toHaveText("Pear");
  for (const item of await items.all()) await expect(item).toBeVisible();

  await page.getByLabel("Name").fill(await page.title());
  expect(await page.getByLabel("Name").inputValue()).toBe("Shop");
  await page.getByLabel("Agree").check();
  await expect(page.getByLabel("Agree")).toBeChecked();
  expect(await page.getByLabel("Size").selectOption("M")).toEqual(["M"]);
  await expect(page.getByRole("button", { name: "Pay" })).toBeDisabled();
  await expect(page.getByRole("button", { name: "Pay" })).not.toBeEnabled();
  await expect(page.getByAltText("Dot")).toHaveAttribute("src", /dot/);
  await expect(page.getByAltText("Dot")).not.toHaveAttribute("hidden", { timeout: 1000 });
  await expect(page.getByRole("heading")).toHaveCSS("color", "rgb(0, 0, 200)");
  await expect(page.getByText("Cherry")).not.toBeVisible();
  await Promise.race([page.getByText("Cherry").waitFor(), page.getByText("Plum").waitFor()]);

  await page.getByRole("button", { name: "Load" }).click();
  await expect(page.locator("#result")).toHaveText("Loaded");
  // The page has a non-breaking space.
  await expect(page.getByText("10 kr")).toHaveText("10 kr");
  await expect(page.getByText("10 kr")).toContainText("0 k");

  expect((await page.evaluate("a sum", "({ sum: 1 + 1 })")).sum).toBe(2);
  expect(await page.evaluate("twice", (count) => count * 2, await items.count())).toBe(6);
  expect(await items.last().evaluate((item) => item.tagName)).toBe("LI");
  expect(await page.evaluate("large", `"é".repeat(1e6)`)).toHaveLength(1e6);
  expect(page.url()).toBe(`${APP}/`);
  await expect(page).toHaveURL(`${APP}/`);
  await expect(page).not.toHaveURL((url) => url.pathname === "/popup");
  await expect(page).toHaveTitle("Shop");

  const paths = await page.evaluate<string[]>("paths", `["/nowhere"]`);
  const elsewhere = page.waitForURL((url) => paths.includes(url.pathname) as never, { timeout: 200 });
  await expect(elsewhere).rejects.toThrow("Timeout 200ms");
});

/** Each holds of the first and not of the second. */
env.test("every matcher can pass and fail", { dependsOn: opened }, async (ctx) => {
  const page = await ctx.browser();
  await page.setContent(`<title>T</title>
    <input id=a class="x y" value=1 type=checkbox checked aria-label=A aria-description=D aria-invalid=true aria-errormessage=e>
    <input id=b class=z value=2 type=radio disabled hidden><input id=t value=v><input id=r readonly><p id=e>E</p><p id=n></p>
    <select id=s multiple><option selected>1<option>2</select><select id=u multiple><option>1</select>`);
  await page.locator("#a").focus();
  const cases: [string, string, string, ...unknown[]][] = [
    ["toBeAttached", "b", "none"],
    ["toBeChecked", "a", "b"],
    ["toBeDisabled", "b", "a"],
    ["toBeEditable", "t", "r"],
    ["toBeEmpty", "n", "e"],
    ["toBeEnabled", "a", "b"],
    ["toBeFocused", "a", "t"],
    ["toBeHidden", "b", "a"],
    ["toBeInViewport", "a", "b"],
    ["toBeVisible", "a", "b"],
    ["toContainClass", "a", "b", "y"],
    ["toContainText", "e", "n", "E"],
    ["toHaveAccessibleDescription", "a", "t", "D"],
    ["toHaveAccessibleErrorMessage", "a", "t", "E"],
    ["toHaveAccessibleName", "a", "t", "A"],
    ["toHaveAttribute", "a", "b", "value", "1"],
    ["toHaveClass", "a", "b", "x y"],
    ["toHaveCount", "a", "none", 1],
    ["toHaveCSS", "b", "a", "display", "none"],
    ["toHaveId", "a", "b", "a"],
    ["toHaveJSProperty", "a", "b", "checked", true],
    ["toHaveRole", "a", "t", "checkbox"],
    ["toHaveText", "e", "n", "E"],
    ["toHaveValue", "t", "r", "v"],
    ["toHaveValues", "s", "u", ["1"]],
  ];
  for (const [name, yes, no, ...args] of cases) {
    const check = (id: string, negated: boolean, timeout: number) => {
      const expectation = expect(page.locator(`#${id}`));
      return Reflect.get(negated ? expectation.not : expectation, name).call(
        negated ? expectation.not : expectation,
        ...args,
        { timeout },
      );
    };
    await check(yes, false, 30_000);
    await check(no, true, 30_000);
    await expect(check(no, false, 1)).rejects.toThrow(/^expected locator.* to /);
    await expect(check(yes, true, 1)).rejects.toThrow(" not to ");
  }
});

env.test("uploads, downloads, pop-ups, frames and dialogs", { dependsOn: opened }, async (ctx) => {
  const page = await ctx.browser();
  const result = page.locator("#result");
  await page.getByLabel("File").setInputFiles("app/upload.txt");
  await expect(result).toHaveText("From a file");
  await page
    .getByLabel("File")
    .setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("Bytes") });
  await expect(result).toHaveText("Bytes");

  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Report").click()]);
  expect(download.suggestedFilename()).toBe("report.csv");
  expectRaw("the file", readFileSync((await download.path()).unwrap(), "utf8")).toBe("a,b\n1,2\n");

  const opening = page.waitForEvent("popup");
  await page.getByRole("link", { name: "Help" }).click();
  const popup = await opening;
  await expect(popup.getByRole("heading")).toHaveText("Help");
  expect(page.context().pages()).toHaveLength(2);
  await popup.close();

  const inner = page.getByTitle("Inner").contentFrame().getByRole("button");
  await inner.click();
  await expect(inner).toHaveText("Pressed");

  await page.getByRole("button", { name: "Ask" }).click();
  await expect(result).toHaveText("false");
  page.once("dialog", (dialog) => dialog.accept());
  await page.getByRole("button", { name: "Ask" }).click();
  await expect(result).toHaveText("true");

  await page.route("**/cookie", (route) => route.fulfill({ json: { mocked: true } }));
  const answer = page.waitForResponse(
    (response) => response.url().endsWith("/cookie") && response.status() === 200,
  );
  await page.evaluate("fetch", `fetch("/cookie").then((reply) => reply.text())`);
  expect((await (await answer).json()).mocked).toBe(true);
});

env.test("named sessions", { dependsOn: opened }, async (ctx) => {
  await ctx.browser().evaluate("set a cookie", `document.cookie = "who=default"`);
  const phone = ctx.browser("phone", {
    viewport: { width: 400, height: 700 },
    baseURL: APP,
    timeout: 30_000,
  });
  // All of these come before the session is open.
  const body = phone.locator("body").filter({ hasNot: phone.getByText("who") });
  const { keyboard } = phone;
  const loaded: string[] = [];
  phone.on("load", (page) => loaded.push(page.url()));

  await phone.goto("/cookie");
  await expect(body).toHaveText("");
  await keyboard.press("Tab");
  await expect(phone).toHaveURL("/cookie");
  expectRaw("the loaded pages", loaded).toEqual([`${APP}/cookie`]);
  expect((await ctx.browser("phone")).viewportSize()).toEqual({ width: 400, height: 700 });
  expect((await ctx.browser().context().cookies())[0].value).toBe("default");

  await phone.close();
  expect((await ctx.browser("phone")).url()).toBe("about:blank");
});

env.test("mistakes", { dependsOn: opened }, async (ctx) => {
  const page = await ctx.browser();
  expect(() => ctx.browser("new").url()).toThrow("has not started yet");
  expect(() => ctx.browser({ locale: "sv" })).toThrow(`already open with another "locale"`);
  expect(() => ctx.browser({ timout: 1 } as never)).toThrow(`unknown field "timout"`);
  expect(() => expectRaw("a locator", page.locator("none")).toBeTruthy()).toThrow("is for a value");
  expect(() => expect(page as never as ReturnType<typeof page.locator>).toBeVisible()).toThrow(
    "is for a locator",
  );
  expect(() => expect(page.locator("li")).toHaveText(3 as never)).toThrow(
    "must be a string or a regular expression",
  );
  await expect(page.locator("input[type=file]").setInputFiles("missing.txt")).rejects.toThrow("missing.txt");
  await expect(expect(page.locator("li[")).not.toBeVisible()).rejects.toThrow("li[");

  // A page outlives a navigation that fails, and the recorder adds nothing to the next one.
  await expect(page.goto("http://nowhere.test/")).rejects.toThrow("ERR_NAME_NOT_RESOLVED");
  await page.waitForURL(/^chrome-error:/);
  let frames = 0;
  page.on("frameattached", () => frames++);
  await page.goto(`${APP}/popup`);
  expectRaw("the frames that were added", frames).toBe(0);

  await page.close();
  await expect(expect(page.locator("li")).not.toBeVisible()).rejects.toThrow("closed");
});
