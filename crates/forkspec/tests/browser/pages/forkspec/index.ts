import { readFileSync } from "node:fs";
import { type Browser, defineEnvironment } from "forkspec";

export const env = defineEnvironment({
  name: "pages",
  services: {},
  browser: { testIdAttribute: "data-qa", viewport: { width: 500, height: 400 } },
});

export async function fill(page: Browser): Promise<void> {
  await page.setContent(readFileSync("page.html", "utf8").replace("KEY", process.env.SHOP_KEY ?? ""));
  await page.getByLabel("Password").fill("open sesame 77");
}

export const opens = env.test("opens", async (ctx) => fill(await ctx.browser()));

export default env.project();
