import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { eventually, forkspec, projects, shows, viewer } from "./viewer";

const { visit } = await viewer();
const project = projects();

const markup = `<svg xmlns="http://www.w3.org/2000/svg" onload="document.title = 'ran'"><text>hi</text></svg>`;
const suite = `import { defineEnvironment, expect } from "forkspec";
  export const env = defineEnvironment({ name: "files", services: {} });
  export default env.project([env.test("compares", async (ctx) => {
    const page = await ctx.browser({ viewport: { width: 200, height: 100 } });
    await page.setContent("<button>Pay</button>");
    await ctx.attach("drawing", { body: ${JSON.stringify(markup)}, contentType: "image/svg+xml" });
    await ctx.attach("page", { body: await page.screenshot(), contentType: "image/png" });
    await expect.soft(page).toHaveScreenshot("pay.png");
    await expect.soft(page.getByText("Pai")).toBeVisible({ timeout: 100 });
  })]);`;

/** One pixel. */
const golden = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);

test("compared pictures, attachments and every soft failure are shown", () => {
  const path = "forkspec/index.ts-snapshots/pay.png";
  const root = project({ "forkspec/index.ts": suite, [path]: golden });
  expect(forkspec(root, "test", "--no-check", "--html", "run.html").exitCode).toBe(1);
  return visit(`file://${root}/run.html`, async (page) => {
    const widths = (images) => () => images.evaluateAll((all) => all.map((image) => image.naturalWidth));
    await shows(page.locator(".comparison .sides button"), "Expected", "Actual", "Difference");
    await eventually(widths(page.locator(".comparison .sides img")), [1, 200, 200]);
    await page.getByRole("button", { name: "Difference" }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Expected" }).click();
    await eventually(widths(page.getByRole("dialog").getByRole("img")), [1]);
    await page.keyboard.press("Escape");

    const failures = await page.locator(".failure").allInnerTexts();
    expect(failures[0]).toContain("it is 200 × 100 pixels instead of 1 × 1");
    expect(failures[1]).toMatch(/near misses:\s+getByText\('Pay'\)/);

    for (const name of ["drawing.svg", "page.png"]) await page.locator(".attached").getByText(name).click();
    await shows(page.locator(".attached pre"), markup);
    await eventually(widths(page.locator(".attached img")), [200]);
    const link = page.getByRole("link", { name: "Download" }).first();
    const [download] = await Promise.all([page.waitForEvent("download"), link.click()]);
    expect(download.suggestedFilename()).toBe("drawing.svg");
    expect(readFileSync(await download.path(), "utf8")).toBe(markup);
  });
});
