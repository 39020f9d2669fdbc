import { expect, test } from "bun:test";
import { runOf, testOf } from "./records";
import { shows, viewer } from "./viewer";

const { write, visit } = await viewer();
const adds = { ...testOf("adds an item"), id: "a", because: "src/cart.ts: total() changed" };
const empties = { ...testOf("empties the cart"), id: "b" };
const other = { ...testOf("signs in"), id: "c", status: "unaffected" };
const functions = [
  { name: "total", line: 3, boot: false, tests: ["a"] },
  { name: "", line: 9, boot: false, tests: [] },
];
const url = write({
  ...runOf([adds, empties, other]),
  notes: ["2 tests selected: src/cart.ts: total() changed"],
  coverage: [
    { path: "src/cart.ts", boot: true, tests: ["a", "b"], functions },
    { path: "src/<b>.rb", boot: false, tests: ["b"], functions: [] },
  ],
});

test("shows which tests cover a file and a function, and why a test was selected", () =>
  visit(url, async (page) => {
    await shows(page.locator("h1"), "2 tests passed");
    await shows(page.locator(".summary > .note"), "2 tests selected: src/cart.ts: total() changed");
    await shows(page.locator(".coverage summary code"), "src/cart.ts", "src/<b>.rb");
    await page.getByLabel("Find a file").fill("CART");
    await shows(page.locator(".coverage summary .note"), "1 of 2 functions ran · boot, 2 tests");
    await page.locator(".coverage summary").click();
    await shows(page.locator(".covering a"), "adds an item", "empties the cart");
    await page.getByRole("button", { name: "3: total()" }).click();
    await shows(page.locator(".covering > *"), "adds an item");
    await page.locator(".covering a").click();
    await shows(page.locator("h1"), "adds an item");
    expect(await page.locator("p.facts").innerText()).toContain("selected: src/cart.ts: total() changed");
  }));
