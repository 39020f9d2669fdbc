/** One test for each leaf. Its ancestors are helper functions, but for the root: that login is stored. */

import { suite } from "../forkspec";
import { pathTo } from "../steps";
import { test } from "./fixtures";
import { job } from "./places";

const filter = new RegExp(job.filter ?? "", "i");
const paths = suite.steps.filter((step) => filter.test(step.name)).map((step) => pathTo(step).slice(1));
const ancestors = new Set(paths.flatMap((path) => path.slice(0, -1)));

// The longest go first, so that the workers end together.
for (const path of paths.toSorted((a, b) => b.length - a.length)) {
  const leaf = path.at(-1);
  if (leaf && !ancestors.has(leaf)) test(leaf.name, ({ run }) => run(path));
}
