/** examples/redmine, with Redmine's source among its files. */

import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { addAfter, copyExample, extract } from "./packaged";
import { inRunCode, RUN_CODE_TARGETS } from "./run-code";
import type { Subject } from "./subject";

const ROOT = "/usr/share/redmine";

export const redmine: Subject = {
  name: "redmine",
  changes: 40,
  contexts: ["source"],
  targets: RUN_CODE_TARGETS,
  assemble(into) {
    copyExample("redmine", into);
    const [dockerfile, index] = [join(into, "Dockerfile"), join(into, "forkspec/index.ts")];
    // The image has compiled the assets, and Redmine would do so again at each boot for newer ones.
    const find = "app config lib -not -path 'app/assets/*'";
    extract({ dockerfile: readFileSync(dockerfile, "utf8"), root: ROOT, find }, join(into, "source"));
    appendFileSync(dockerfile, `COPY source ${ROOT}\n`);
    addAfter(index, /from "forkspec";\n/, 'import { ruby } from "forkspec/coverage";\n');
    addAfter(index, /^ +redmine: {\n/m, "      coverage: ruby(),\n");
  },
  kinds: (project, dir) => inRunCode({ project, folder: "source", root: ROOT, language: "ruby" }, dir),
};
