/** `main.ts <suite folder> [socket name] [environment file] [journal]`: runs setups and tests at the runner's request. */

import { watchCalls } from "../reads/calls";
import { attach, openJournal } from "../reads/journal";

const [folder, socketName = "forkspec-harness", environmentFile = "/.forkspec/environment.json", journal] =
  process.argv.slice(2);
if (folder === undefined) {
  console.error("usage: main.ts <suite folder> [socket name] [environment file] [journal]");
  process.exit(2);
}
if (journal !== undefined) openJournal(journal, folder);
// In this order: the first static import of `node:fs` or `node:crypto` fixes its names for all.
watchCalls(() => attach("a setup opened a browser"));
(await import("./random")).replaceGenerators();
const { serve } = await import("./serve");
serve(folder, socketName, environmentFile);
