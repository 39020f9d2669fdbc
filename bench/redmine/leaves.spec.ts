/** One test for each leaf. Its ancestors are helper functions, but for the root: that login is stored. */

import { test } from "./fixtures";
import { type Step, suite } from "./forkspec";

const pathTo = (step: Step): Step[] => (step.parent ? [...pathTo(step.parent), step] : []);

const filter = new RegExp(process.env.FILTER ?? "", "i");
const paths = suite.steps.filter((step) => filter.test(step.name)).map(pathTo);
const ancestors = new Set(paths.flatMap((path) => path.slice(0, -1)));

// The longest go first, so that the workers end together.
for (const path of paths.toSorted((a, b) => b.length - a.length)) {
  const leaf = path.at(-1);
  if (!leaf || ancestors.has(leaf)) continue;
  test(leaf.name, async ({ page, server }) => {
    await server.reset();
    await server.run(path, page);
  });
}
