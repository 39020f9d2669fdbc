/** A React application that Vite builds and nginx serves, and the changes that are made to it. */

import { cpSync } from "node:fs";
import { basename, join } from "node:path";
import { BODY, inCode, inText, type Kind, readFiles } from "./changes";
import type { Subject } from "./subject";

const APPLICATION = join(import.meta.dir, "vite");
const LEFT_OUT = [".forkspec", "dist", "node_modules"];

function kinds(project: string): Kind[] {
  const { bodies, constants } = inCode(readFiles(project, "web/src/**/*.{js,jsx}"));
  const styles = readFiles(project, "web/src/**/*.css");
  return [
    { name: BODY, weight: 14, places: bodies },
    { name: "constant", weight: 3, places: constants },
    { name: "stylesheet", weight: 3, places: inText(styles, /\d+|(?<=: )[a-z]+(?=;)|(?<=\.)[a-z]+/g) },
  ];
}

export const vite = {
  name: "vite",
  changes: 20,
  contexts: ["web"],
  targets: { selection: [{ kind: BODY, most: 0.3 }] },
  assemble(into: string): void {
    cpSync(APPLICATION, into, { recursive: true, filter: (path) => !LEFT_OUT.includes(basename(path)) });
  },
  kinds,
} satisfies Subject;
