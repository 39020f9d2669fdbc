/** `main.ts <suite folder> [socket name] [environment file]`: runs setups and tests at the runner's request. */

import { replaceGenerators } from "./random";

const [folder, socketName = "forkspec-harness", environmentFile = "/.forkspec/environment.json"] =
  process.argv.slice(2);
if (folder === undefined) {
  console.error("usage: main.ts <suite folder> [socket name] [environment file]");
  process.exit(2);
}
replaceGenerators();
// Only now: a static import of `node:crypto` anywhere in the SDK would keep the old generators.
const { serve } = await import("./serve");
serve(folder, socketName, environmentFile);
