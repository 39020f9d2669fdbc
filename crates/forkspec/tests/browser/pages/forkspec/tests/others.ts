import { devices, expect, expectRaw } from "forkspec";
import { env, fill, opens } from "../index";

const alone = { tags: ["others"] };
const opened = { ...alone, dependsOn: opens };
const quick = { timeout: 200 };

env.test("misses narrowly", opened, async (ctx) => {
  const page = await ctx.browser();
  await expect(page.getByTestId("check-out")).toHaveText("Checkout");
  for (const locator of [
    page.getByRole("link", { name: "Checkout" }),
    page.getByRole("button", { name: "Refund" }),
    page.getByRole("list").getByRole("heading"),
    page.getByRole("listitem").nth(2),
    page.getByText("Your basket"),
    page.getByLabel("E-mail"),
    page.getByPlaceholder("me@example.com"),
    page.getByTestId("checkout"),
    page.locator("main #spiner"),
  ])
    await expect.soft(locator).toBeVisible(quick);
  await page.getByRole("button", { name: "Chekout" }).click(quick);
});

env.test("attaches on a phone", opened, async (ctx) => {
  const page = await ctx.browser("phone", { ...devices["iPhone 15"] });
  await fill(page);
  await page.locator("#key").scrollIntoViewIfNeeded();
  expect(await page.evaluate("[screen.width, devicePixelRatio, navigator.maxTouchPoints]")).toEqual([
    393, 3, 1,
  ]);
  expect(() => devices.iPhone15).toThrow(`there is no device "iPhone15"`);

  const key = process.env.SHOP_KEY ?? "";
  await ctx.attach("view", { body: await page.screenshot(), contentType: "image/png" });
  await ctx.attach("whole", {
    body: await page.screenshot({ fullPage: true, scale: "css" }),
    contentType: "image/png",
  });
  await page.locator("#key").screenshot({ path: "/tmp/key.png" });
  await ctx.attach("key", { path: "/tmp/key.png" });
  await ctx.attach("../reply", { body: `<script>alert("${key}")</script>`, contentType: "text/html" });
  await ctx.attach("wide.csv", { body: Buffer.from(`é;${key}`, "utf16le") });
  for (const byte of [1, 2]) await ctx.attach("bytes", { body: Buffer.from([255, 0, byte]) });
  await expect(ctx.attach("big", { body: Buffer.alloc(9 << 20) })).rejects.toThrow("the limit is 8 MiB");
});

const softly = env.test("fails softly twice", { ...alone, retries: 1 }, async () => {
  expectRaw.soft("first", 1).toBe(2);
  await expectRaw.soft("second", Promise.resolve(process.env.SHOP_KEY)).resolves.toBe("");
});
env.test("follows a soft failure", { ...alone, dependsOn: softly }, () => {});

env.test("fails softly, then hangs", { ...alone, timeout: 1500 }, async () => {
  expectRaw.soft("before", 1).toBe(2);
  await Bun.sleep(60_000);
});

env.test("is meant to fail softly", { ...alone, fails: true }, () => {
  expectRaw.soft("meant", 1).toBe(2);
});

env.test("polls until nothing fails softly", alone, async (ctx) => {
  let round = 0;
  await ctx.poll("third", async () => {
    expectRaw.soft("round", ++round).toBe(3);
    await ctx.attach("round", { body: String(round) });
    return true;
  });
});

env.test("catches a poll that failed softly", alone, async (ctx) => {
  const probe = () => {
    expectRaw.soft("never", 1).toBe(2);
    return true;
  };
  await ctx.poll("never", probe, quick).catch(() => {});
});
