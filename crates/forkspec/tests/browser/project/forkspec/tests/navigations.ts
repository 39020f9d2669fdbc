import { expect } from "forkspec";
import { APP, env } from "../index";
import { opened } from "./start";

const SLOW = `${APP}/popup?slow`;

env.test("a navigation waits longer than an action", { dependsOn: opened }, async (ctx) => {
  const open = async (name: string, options = {}) => {
    const page = await ctx.browser(name, options);
    await page.setContent(`<a href="${SLOW}">Help</a>`, { timeout: 30_000 });
    return page;
  };
  const [going, clicking, waiting] = [await open("going"), await open("clicking"), await open("waiting")];
  await Promise.all([
    going.goto(SLOW),
    clicking.getByRole("link").click(),
    clicking.waitForURL(SLOW),
    expect(waiting.getByText("Cherry").click()).rejects.toThrow("Timeout 5000ms"),
  ]);
  await expect(going).toHaveTitle("Help");
  await expect(clicking).toHaveTitle("Help");

  // Any wait that the suite sets replaces the default.
  waiting.context().setDefaultTimeout(200);
  await expect(waiting.goto(SLOW)).rejects.toThrow("Timeout 200ms");
  const hasty = await open("hasty", { timeout: 300 });
  await expect(hasty.goto(SLOW)).rejects.toThrow("Timeout 300ms");
  going.setDefaultNavigationTimeout(400);
  going.context().setDefaultTimeout(30_000);
  await expect(going.reload()).rejects.toThrow("Timeout 400ms");
});
