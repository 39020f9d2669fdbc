import { expect } from "forkspec";
import { env } from "../index";

env.test("shows the opening hours", async (ctx) => {
  const page = await ctx.browser();
  await page.goto("http://web/");
  await expect(page.getByRole("listitem")).toHaveText([
    "Monday to Friday: 9:00 to 18:00",
    "Saturday: 10:00 to 14:00",
  ]);
});

env.test("searches from the start page", async (ctx) => {
  const page = await ctx.browser();
  await page.goto("http://web/");
  await page.getByLabel("Search").fill("stoker");
  await page.getByLabel("Search").press("Enter");
  await expect(page.getByRole("heading", { level: 2 })).toHaveText(["Dracula"]);
});

env.test("leads back from an unknown address", async (ctx) => {
  const page = await ctx.browser();
  await page.goto("http://web/nowhere");
  await page.getByRole("link", { name: "Back to the start" }).click();
  await expect(page.getByRole("heading")).toHaveText("Welcome");
});

const events = env.test("lists the events", async (ctx) => {
  const page = await ctx.browser();
  await page.goto("http://web/events");
  await expect(page.getByRole("article")).toContainText(["4 May2 seats left", "9 MayFully booked"]);
  await expect(page.getByRole("button", { name: "Reserve a seat" }).last()).toBeDisabled();
});

env.test("filters the events", { dependsOn: events }, async (ctx) => {
  const page = await ctx.browser();
  await page.getByLabel("For").selectOption("adults");
  await expect(page.getByRole("heading", { level: 2 })).toHaveText(["Reading circle"]);
});

env.test("reserves a seat", { dependsOn: events }, async (ctx) => {
  const page = await ctx.browser();
  await page.getByRole("button", { name: "Reserve a seat" }).first().click();
  await expect(page.getByRole("article").first()).toContainText("1 seat left");
});
