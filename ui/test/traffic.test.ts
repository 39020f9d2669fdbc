import { expect, test } from "bun:test";
import { linkTo } from "./recording";
import { shows, viewer } from "./viewer";

const { visit } = await viewer();

test("a request that failed inside the stack is unfolded under its op, as text", () =>
  visit(linkTo("relays"), async (page) => {
    await shows(page.locator(".leads dd").first(), "web → web: POST /save?%3Ci%3Ex%3C/i%3E → 500");
    await shows(page.locator(".op.http .call.tally"), "1 request 1 failed");
    expect(await page.locator(".calls .details").innerText()).toContain("<b>note</b>");
    await page.locator(".call.tally").click();
    await shows(page.locator(".calls"));
  }));

test("a click's requests are one line until they are asked for", () =>
  visit(linkTo("types"), async (page) => {
    await shows(page.locator(".calls"));
    await page.locator(".call.tally").first().click();
    await shows(page.locator(".call.http .title").nth(1), "/style.css");
  }));
