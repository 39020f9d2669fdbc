/** examples/mediawiki, with MediaWiki's source among its files. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { addAfter, copyExample, extract } from "./packaged";
import { inRunCode, RUN_CODE_TARGETS } from "./run-code";
import type { Subject } from "./subject";

const ROOT = "/usr/share/mediawiki";
const SOURCE = "wiki/source";

// It slows PHP as soon as it is on, so it is off until `php()` turns it on.
const PCOV = `RUN apt-get update && apt-get install -y --no-install-recommends php-pcov \\
 && echo pcov.enabled=0 >> /etc/php/8.4/mods-available/pcov.ini \\
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
`;

export const mediawiki: Subject = {
  name: "mediawiki",
  changes: 40,
  contexts: [SOURCE],
  targets: RUN_CODE_TARGETS,
  assemble(into) {
    copyExample("mediawiki", into);
    const [dockerfile, index] = [join(into, "wiki/Dockerfile"), join(into, "forkspec/index.ts")];
    // Libraries, translations, and the extensions and skins that are off, stay with the package.
    const find = "*.php includes maintenance resources skins/Vector";
    const installed = { dockerfile: readFileSync(dockerfile, "utf8"), target: "mediawiki", root: ROOT, find };
    extract(installed, join(into, SOURCE));
    addAfter(dockerfile, /^FROM mediawiki AS php\n/m, PCOV);
    for (const last of [/^CMD \["php-fpm.*\n/m, /^CMD \["nginx.*\n/m]) {
      addAfter(dockerfile, last, `COPY source ${ROOT}\n`);
    }
    addAfter(index, /from "forkspec";\n/, 'import { php } from "forkspec/coverage";\n');
    for (const service of ["install", "php"]) {
      addAfter(index, /^ +overrides: {/m, ` ${service}: {\n    coverage: php(),\n  },`);
    }
  },
  kinds: (project, dir) => inRunCode({ project, folder: SOURCE, root: ROOT, language: "php" }, dir),
};
