import { expect, test } from "bun:test";
import { brokenLinks, links, pages, samples, staleQuotes } from "./manual/pages";
import { typeErrors } from "./manual/samples";

/** One mistake of each kind, so that a check which sees nothing can't pass. */
const planted = {
  path: "docs/planted.md",
  text: [
    "[fine](cli.md#test), [no file](nowhere.md), [no heading](cli.md#nowhere)",
    "```ts\nawait ctx.fetsh('http://app');\n```",
    "```ts\nvolumes: [{ tagret: '/data' }],\n```",
    "```ts\n// forkspec/index.ts\npostgres();\n```",
    "```diff\n# server.js\n-let cashed;\n+let cached;\n```",
  ].join("\n"),
};

test("the manual's samples have the right types", async () => {
  const all = pages().flatMap(samples);
  expect(all.length).toBeGreaterThan(25);
  expect(await typeErrors([...all, ...samples(planted)])).toEqual(
    [3, 6, 10].map((line) => expect.stringContaining(`docs/planted.md:${line}: `)),
  );
}, 120_000);

test("the manual's links lead somewhere", () => {
  expect([...pages(), planted].flatMap(brokenLinks)).toEqual([
    "docs/planted.md: nowhere.md",
    "docs/planted.md: cli.md#nowhere",
  ]);
});

test("the tutorial quotes its project as it is", () => {
  const tutorial = pages().filter(({ path }) => path === "docs/tutorial.md");
  const stale = [...tutorial, planted].map((page) => staleQuotes(page, "examples/tutorial"));
  expect(stale).toEqual([[], ["server.js"]]);
});

test("the README links to every page", () => {
  const [readme, ...docs] = pages();
  const linked = links(readme);
  expect(docs.map(({ path }) => path).filter((path) => !linked.includes(path))).toEqual([]);
});
